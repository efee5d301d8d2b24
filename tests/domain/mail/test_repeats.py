import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mailward.domain.mail.repeats import QUOTE_CUT, before_history, without_repeats

ASKED = """Thank you for your order of the desk lamp.
We need two more details.

Red or blue?
How many do you want?"""
HEAD = "From: Shop <shop@example.com>\nSent: 6 May 2025\nSubject: Re: Order\n\n"
WROTE = "On 6 May 2025, at 10:00, Shop <shop@example.com> wrote:\n"


@pytest.mark.parametrize(
    "quote",
    [HEAD + ASKED, WROTE + textwrap.indent(textwrap.fill(ASKED, 23), "> ")],
    ids=["unprefixed", "wrapped anew"],
)
def test_a_quote_is_cut_only_if_the_thread_holds_it(quote):
    text = f"Two, please.\n\n{quote}"
    shown = without_repeats(text, [ASKED])
    assert shown.startswith("Two, please.") and shown.endswith(QUOTE_CUT) and "lamp" not in shown
    assert without_repeats(text, ["Something else that was written."]) == text


@pytest.mark.parametrize(
    ("answered", "kept"),
    [("Red or blue? blue\n", "Red or blue? blue"), ("Red or blue?\nblue\n", "Red or blue?\nblue")],
)
def test_an_answer_typed_into_the_quote_stays_with_its_question(answered, kept):
    shown = without_repeats("Here.\n\n" + HEAD + ASKED.replace("Red or blue?\n", answered), [ASKED, "blue"])
    assert kept in shown and "lamp" not in shown


def test_what_the_sender_writes_a_second_time_stays():
    text = f"Where is my order of last week?\n\n{HEAD}{ASKED}"
    assert without_repeats(text, ["Where is my order of last week?", ASKED]).startswith("Where is my order")


lines = st.lists(st.text("abc >", max_size=30), max_size=8)


@given(lines, st.integers(0, 8))
def test_a_new_word_is_never_lost_and_no_cut_goes_unmarked(earlier, place):
    quoted = [*earlier[:place], "TEAL", *earlier[place:]]
    text = "Here.\n\n" + HEAD + "\n".join(quoted)
    shown = without_repeats(text, ["\n".join(earlier)])
    assert "TEAL" in shown
    assert QUOTE_CUT in shown or shown == text.strip()


@pytest.mark.parametrize(
    ("introduction", "prefix"),
    [(HEAD, ""), ("_" * 32 + "\n" + HEAD, ""), (WROTE, "> "), (f"> {WROTE}>\n", "> ")],
    ids=["headers", "ruled", "attribution", "quoted attribution"],
)
@given(at=st.sampled_from([0, 1, 3, 4]), joint=st.sampled_from([" ", "\n"]))
def test_history_is_folded_with_its_introduction_and_never_with_an_answer(introduction, prefix, at, joint):
    def quoting(lines):
        return f"Here you go.\n\n{introduction}" + textwrap.indent("\n".join(lines), prefix)

    lines = ASKED.split("\n")
    assert before_history(quoting(lines), [ASKED]) == "Here you go."
    assert before_history(quoting(lines), ["Another mail"]) is None
    lines[at] += f"{joint}TEAL"
    assert "TEAL" in (before_history(quoting(lines), [ASKED]) or quoting(lines))
