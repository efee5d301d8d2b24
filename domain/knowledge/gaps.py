"""Questions that found no good article. Only the owner sees them, and they are never searched."""

from collections.abc import Sequence
from datetime import datetime
from uuid import UUID

from attrs import field, frozen

from mailward.domain.knowledge.matches import Question

MAX_GAPS_SHOWN = 200
# Questions at least this much alike are one gap.
SAME_QUESTION = 0.55

_GOOD_ARTICLE = 0.35
# For a further question in a mail that did find an article. A short one leans on its neighbours.
_NO_ARTICLE = 0.3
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
    # The library's, when the question was last looked up.
    revision: int
    dismissed: bool = False


def unanswered(questions: Sequence[Question]) -> Question | None:
    """The one that stands for its mail."""
    asked = [each for each in questions if each.text.endswith("?")]
    if any(map(is_answered, questions)):
        whole = [each for each in asked if len(each.text.split()) >= _WORDS_THAT_STAND_ALONE]
        open_ones = [each for each in whole if not is_answered(each, _NO_ARTICLE)]
    else:
        open_ones = asked or [each for each in questions if len(each.text) > _LETTERS_OF_A_NAME]
    return max(open_ones, key=lambda each: len(each.text), default=None)


def is_answered(question: Question, least: float = _GOOD_ARTICLE) -> bool:
    if question.best is None:
        return False
    return question.best.likeness >= least if question.vector else question.best.shares_words
