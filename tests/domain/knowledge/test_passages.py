from itertools import pairwise
from uuid import uuid4

from hypothesis import given
from hypothesis import strategies as st

from mailward.domain.agents import reference
from mailward.domain.knowledge.matches import Passage
from mailward.domain.knowledge.passages import MAX_SENTENCES, PASSAGE_LENGTH, sentences, spans
from mailward.domain.knowledge.sites import is_below

PIECES = [
    "word ",
    "x" * 700,
    ". ",
    "\n",
    "\n\n",
    "\n## Heading\n",
    "。",
    "Is it? ",
    "</knowledge>",
    "&" * 300,
]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=40).map("".join)


@given(TEXTS)
def test_passages_hold_every_word_once_and_none_is_too_long(text):
    cuts = spans(text)
    assert "".join("".join(text[each.start : each.end] for each in cuts).split()) == "".join(text.split())
    assert all(0 < each.end - each.start <= PASSAGE_LENGTH for each in cuts)
    assert all(first.end <= second.start for first, second in pairwise(cuts))


def test_each_section_is_a_passage_under_its_heading():
    cuts = spans("## Returns\nWithin 30 days.\n\n## Delivery\nIn two days.")
    assert [each.heading for each in cuts] == ["Returns", "Delivery"]


def test_a_wrapped_line_is_one_sentence_and_a_greeting_another():
    text = "Hi\nI ordered a jumper from you last week and would now like to\nsend it back. Can I?\n555 0100"
    assert sentences(text, "RE: Re: Jumper") == [
        "Hi",
        "I ordered a jumper from you last week and would now like to send it back.",
        "Can I?",
        "Jumper",
    ]


def test_the_question_at_the_end_of_a_long_story_is_kept():
    kept = sentences("".join(f"Then came day {day}. " for day in range(200)) + "Where is it? Bye.", "Parcel")
    assert (len(kept), kept[-2:]) == (MAX_SENTENCES, ["Where is it?", "Parcel"])


@given(st.lists(TEXTS, max_size=6))
def test_the_block_has_its_size_and_no_article_can_close_it(texts):
    block = reference.block(reference.fitting([Passage(uuid4(), text[:50], text, None) for text in texts]))
    assert len(block) <= 6_000
    assert block.count("</knowledge>") == 1


def test_a_site_is_the_folder_of_its_first_page():
    for start in (
        "https://shop.example/help",
        "https://shop.example/help/",
        "https://shop.example/help/index.html",
    ):
        assert is_below("https://www.shop.example/help/returns", start)
        assert not is_below("https://shop.example/helpers", start)
        assert not is_below("https://shop.example.net/help/returns", start)
