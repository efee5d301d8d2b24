import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from selectolax.lexbor import LexborHTMLParser

from mailward.domain.errors import Refusal
from mailward.domain.inboxes.presentation import parse_signature, parse_time_zone
from mailward.domain.replies.formatting import Body, body_for

TAGS = {
    *[
        "p",
        "div",
        "br",
        "hr",
        "h3",
        "ul",
        "ol",
        "li",
        "em",
        "strong",
        "code",
        "pre",
        "blockquote",
        "a",
        "table",
        "thead",
        "tbody",
        "tr",
        "th",
        "td",
    ]
}
MARKS = [
    *("*", "**", "_", "`", "```", "[", "]", "](", ")", "![", "<", ">", "|", "|-|-|", "\\", '"', "&lt;"),
    *("\n", "\n\n", " ", "- ", "1. ", "7) ", "> ", "# ", "---", "\u202e", " lamp ", " 42 ", " 訂單 "),
    *("https://shop.example/a_b", "javascript:x", "mailto:a@shop.example", "<img src=x>", "<script>", "@"),
]


def elements(html):
    return LexborHTMLParser(html).css("body *")


def links(markdown):
    return [(a.text(), a.attributes["href"]) for a in elements(body_for(markdown, "x").html) if a.tag == "a"]


def test_markdown_becomes_two_parts_with_the_same_words():
    body = body_for(
        "## Returns\n\nIt is **free**.\nDo *this*:\n\n1. Pack it\n   * with `A-1`\n3. See [the form](https://shop.example/r)\n\n"
        "| Size | Price |\n|---|---|\n| S | 5 |\n\n> Quoted",
        "",
    )
    assert body.text == (
        "Returns\n\nIt is free.\nDo this:\n\n1. Pack it\n   - with A-1\n3. See the form (https://shop.example/r)\n\n"
        "Size | Price\nS | 5\n\n> Quoted"
    )
    shown = {(each.tag, each.text()) for each in elements(body.html)}
    assert shown >= {("h3", "Returns"), ("strong", "free"), ("em", "this"), ("code", "A-1"), ("td", "5")}
    assert '<li value="3">' in body.html


@pytest.mark.parametrize(
    "text",
    [
        "It ships today.\n\n\n    Indented\nThanks\n--\nSupport",
        "The box is 20*30*40 cm, and 5 * 3 * 2 is 30.",
        r"Open \\server\share\.config or C:\temp, then __init__.py.",
        "See https://shop.example/_next_/a_b_c?x=1&copy;=2",
        "Write <your name> to <a@shop.example> & <b>this</b>.",
        "As [1] says.\n\n[1]: https://shop.example",
        "| a |\n|---|\n| b | surplus |",
        "```your code is 42\nx\n```",
        "![" + "*a **b " * 400 + "x" + " b** a*" * 400 + "](u)",
        "> " * 40 + "deep",
        "*" * 3_000 + "deep" + "*" * 3_000,
    ],
    ids=lambda text: text[:20],
)
def test_text_that_is_not_markdown_leaves_as_written(text):
    assert body_for(text, "") == Body(text)


def test_a_link_shows_its_target_and_an_image_loads_nothing():
    evil = "https://evil.example/x"
    assert body_for(f"[https://bank.example]({evil})", "").text == f"https://bank.example ({evil})"
    assert links(f"[https://bank.example]({evil}) ![logo]({evil}) <{evil}> ({evil}).") == [(evil, evil)] * 4
    assert links("[write](mailto:a@shop.example)") == [("a@shop.example", "mailto:a@shop.example")]
    assert (
        links("[a](https://bank.example@evil.example) [b](https://bаnk.example) [c](ftp://x) [d](/x)") == []
    )


def test_a_signature_is_plain_text_and_stands_once():
    body = body_for("It ships.", "*Lamp* <Shop>\nhttps://shop.example")
    assert body.text == "It ships.\n\n-- \n*Lamp* <Shop>\nhttps://shop.example"
    assert "*Lamp* &lt;Shop&gt;<br><a " in body.html
    assert body_for("It ships.\n\nLamp Shop", "Lamp Shop") == Body("It ships.\n\nLamp Shop")


@given(st.lists(st.sampled_from(MARKS), max_size=30).map("".join))
def test_any_text_keeps_its_words_and_gives_only_harmless_html(text):
    body = body_for(text, "Shop")
    if "```" not in text and '"' not in text:  # a code block's language and a link's title are not shown
        assert {*re.findall("lamp|42|訂單", text)} <= {*re.findall("lamp|42|訂單", body.text)}
    for element in elements(body.html):
        assert element.tag in TAGS
        assert element.attributes.keys() <= {"dir", "style", "href", "value"}
        if target := element.attributes.get("href"):
            assert target.removeprefix("mailto:") == element.text()
            assert target.startswith(("https://", "mailto:"))


def test_settings_are_read_as_people_type_them():
    assert parse_signature("-- \r\nLamp Shop \r\nBerlin\r\n") == "Lamp Shop\nBerlin"
    assert [parse_time_zone(each) for each in (" america/new york", "")] == ["America/New_York", "UTC"]
    with pytest.raises(Refusal, match="such as Europe/Berlin"):
        parse_time_zone("../etc/passwd")
