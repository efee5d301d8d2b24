"""Questions that found no good article. Only the owner sees them, and they are never searched."""

import re
from collections.abc import Sequence
from datetime import datetime
from uuid import UUID

from attrs import field, frozen

from mailward.domain.knowledge.courtesies import is_courtesy
from mailward.domain.knowledge.matches import Question

MAX_GAPS_SHOWN = 200
# Questions at least this much alike are one gap.
SAME_QUESTION = 0.55

_GOOD_ARTICLE = 0.35
# For a further question in a mail that did find an article. A short one leans on its neighbours.
_NO_ARTICLE = 0.3
# For an article that fits vaguely: in a lamp shop, all that says "lamp" is somewhat alike.
_SURE_ARTICLE = 0.65
_INTRODUCTION = re.compile(r"\b(welcome to|(help|support) (pages|cent(re|er))|frequently asked)\b", re.I)
_INTRODUCTION_LENGTH = 200
_FEWEST_WITH_A_GENERAL_WORD = 3
_WORDS_THAT_STAND_ALONE = 5
_LETTERS_OF_A_NAME = 15


@frozen
class Gap:
    """It goes when its mail does."""

    id: UUID
    inbox_id: UUID
    created_at: datetime
    question: str = field(repr=False)
    vector: str | None = field(repr=False)
    # The library's, when the question was last looked up. Zero until then.
    revision: int
    dismissed: bool = False
    # An article answered it at that revision.
    covered: bool = False
    escalated_at: datetime | None = None


def unanswered(questions: Sequence[Question]) -> Question | None:
    """The one that stands for its mail."""
    questions = [each for each in questions if not is_courtesy(each.text)]
    if not any(map(is_answered, questions)):
        return main_question(questions)
    asked = [each for each in questions if each.text.endswith("?")]
    return main_question([each for each in asked if _stays_open(each)])


def main_question(questions: Sequence[Question]) -> Question | None:
    """Whatever was found for it."""
    meant = [each for each in questions if not is_courtesy(each.text)]
    asked = [each for each in meant if each.text.endswith("?")]
    said = [each for each in meant if len(each.text) > _LETTERS_OF_A_NAME]
    return max(asked or said, key=lambda each: len(each.text), default=None)


def is_answered(question: Question, least: float = _GOOD_ARTICLE) -> bool:
    if question.best is None or _is_vague(question):
        return False
    return question.best.likeness >= least if question.vector else question.best.shares_words


def is_introduction(passage: str) -> bool:
    """It says what the business is about, and answers nothing."""
    return len(passage) <= _INTRODUCTION_LENGTH and bool(_INTRODUCTION.search(passage))


def least_for_a_general_word(passages: int) -> float:
    """A word in this many of the passages says little about any of them."""
    return max(_FEWEST_WITH_A_GENERAL_WORD, passages / 3)


def _is_vague(question: Question) -> bool:
    return bool(question.fits_vaguely and question.best and question.best.likeness < _SURE_ARTICLE)


def _stays_open(question: Question) -> bool:
    stands_alone = len(question.text.split()) >= _WORDS_THAT_STAND_ALONE or question.fits_vaguely
    return stands_alone and not is_answered(question, _NO_ARTICLE)
