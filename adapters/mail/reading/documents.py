"""The words in an attached file."""

from io import BytesIO
from pathlib import PurePosixPath

from mailward.adapters.mail.html.text import html_text
from mailward.adapters.mail.reading import body
from mailward.adapters.mail.reading.mime import Part, clean_text
from mailward.domain.mail import UnreadableMail

MAX_TEXT_CHARS = 200_000
MAX_PDF_PAGES = 100
CUT_MARK = "\n[The rest of this attachment is left out.]"

_PDF = "application/pdf"
_TEXT_TYPES = ("application/csv", "application/json", "application/xml", "message/x-rfc822")
# Clients often send a file as application/octet-stream, and Windows calls CSV a spreadsheet.
_BY_SUFFIX = {".pdf": _PDF, ".html": body.HTML, ".htm": body.HTML} | dict.fromkeys(
    (".txt", ".csv", ".tsv", ".log", ".md", ".json"), body.PLAIN
)


def document_text(part: Part) -> str | None:
    suffix = PurePosixPath(body.file_name(part)).suffix.lower()
    kind = part.type if part.type in (_PDF, body.HTML) else _BY_SUFFIX.get(suffix, part.type)
    if kind == _PDF:
        text = _pdf_text(part.content())
    elif kind == body.HTML:
        text = html_text(part.text())
    elif kind.startswith("text/") or kind in _TEXT_TYPES:
        text = part.text()
    else:
        return None
    return text if len(text) <= MAX_TEXT_CHARS else text[:MAX_TEXT_CHARS] + CUT_MARK


def _pdf_text(content: bytes) -> str:
    from pypdf import PdfReader

    document = PdfReader(BytesIO(content))
    if document.is_encrypted and not document.decrypt(""):
        raise UnreadableMail("The PDF needs a password.")
    text = ""
    for number, page in enumerate(document.pages):
        if number == MAX_PDF_PAGES or len(text) > MAX_TEXT_CHARS:
            return text.strip() + CUT_MARK
        text += clean_text(page.extract_text()) + "\n\n"
    return text.strip()
