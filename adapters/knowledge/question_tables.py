"""A CSV of questions and answers, as spreadsheets save it."""

import csv
import re
from collections.abc import Sequence
from io import StringIO

from mailward.domain.knowledge.articles import MAX_TEXT_LENGTH, Content
from mailward.domain.mail import UnreadableMail

# The likeliest first.
_QUESTIONS = ("question", "q", "frage", "pregunta", "vraag", "title", "subject", "topic")
_ANSWERS = (
    "answer",
    "a",
    "antwort",
    "réponse",
    "respuesta",
    "antwoord",
    "response",
    "reply",
    "text",
    "body",
    "content",
)
_DELIMITERS = ",;\t|"
_ROWS_ABOVE_THE_HEADER = 20
_SEPARATOR_LINE = re.compile(r'\A"?sep=.{1,2}\n', re.IGNORECASE)


def questions_and_answers(text: str) -> list[Content]:
    csv.field_size_limit(MAX_TEXT_LENGTH)
    text = _SEPARATOR_LINE.sub("\n", text)
    problem = None
    for find in (_below_a_header, _without_a_header):
        for delimiter in _DELIMITERS:
            rows, error = _rows(text, delimiter)
            if found := find(rows):
                if error:
                    raise UnreadableMail(error)
                return _contents(*found)
            problem = problem or (error if not rows else None)
    raise UnreadableMail(problem or "It needs a header row with the columns Question and Answer.")


# A row's first line, and its cells.
_Row = tuple[int, list[str]]
# The rows, the places of the question and of the answer, and the number of columns.
_Table = tuple[Sequence[_Row], int, int, int]


def _rows(text: str, delimiter: str) -> tuple[list[_Row], str | None]:
    """Those that are not empty, up to the first that cannot be read."""
    reader = csv.reader(StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    rows: list[_Row] = []
    line = 1
    try:
        for row in reader:
            if any(cells := [cell.strip() for cell in row]):
                rows.append((line, cells))
            line = reader.line_num + 1
    except csv.Error as error:
        return rows, f"Line {line} has a quotation mark out of place, or a cell that is too long ({error})."
    return rows, None


def _names(cells: Sequence[str]) -> list[str]:
    return [re.sub(r"[\W_]", "", cell.casefold()).removesuffix("s") for cell in cells]


def _below_a_header(rows: Sequence[_Row]) -> _Table | None:
    for at, (_, cells) in enumerate(rows[:_ROWS_ABOVE_THE_HEADER]):
        names = _names(cells)
        question, answer = (
            next((names.index(name) for name in known if name in names), None)
            for known in (_QUESTIONS, _ANSWERS)
        )
        if question is not None and answer is not None:
            return [row for row in rows[at + 1 :] if _names(row[1]) != names], question, answer, len(cells)
    return None


def _without_a_header(rows: Sequence[_Row]) -> _Table | None:
    """Only where the first row is plainly a question and its answer."""
    cells = rows[0][1] if rows else []
    return (rows, 0, 1, 2) if len(cells) == 2 and cells[0].endswith(("?", "？")) else None


def _contents(rows: Sequence[_Row], question: int, answer: int, width: int) -> list[Content]:
    contents = []
    for line, cells in rows:
        if any(cells[width:]):
            raise UnreadableMail(
                f"Line {line} has more cells than there are columns. Put its text in quotes."
            )
        asked, said = (cells[at] if at < len(cells) else "" for at in (question, answer))
        if said and not asked:
            raise UnreadableMail(f"Line {line} has an answer but no question.")
        if asked:
            contents.append(Content(asked, said))
    return contents
