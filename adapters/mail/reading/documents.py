"""The words in an attached file."""

from io import BytesIO
from pathlib import PurePosixPath

import anydoc

from mailward.adapters.mail.html.text import mail_text
from mailward.adapters.mail.reading import body
from mailward.adapters.mail.reading.decoding import decoded
from mailward.adapters.mail.reading.files import MAX_INNER_FILES, File, Unpacker
from mailward.adapters.mail.reading.mime import clean_text
from mailward.adapters.mail.reading.office import office_text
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


def document_text(file: File, file_id: str, unpacker: Unpacker) -> str | None:
    """None for a kind of file that has no words."""
    text = _container_text(file, file_id, unpacker) if file.is_container else _file_text(file)
    return text if text is None or len(text) <= MAX_TEXT_CHARS else text[:MAX_TEXT_CHARS] + CUT_MARK


def _container_text(container: File, container_id: str, unpacker: Unpacker) -> str:
    files = unpacker.inside(container)
    message = None if container.is_zip else container.message()
    pieces = [body.attached_message(message)] if message else []
    refusals: list[UnreadableMail] = []
    for number, file in enumerate(files):
        if number == MAX_INNER_FILES or sum(map(len, pieces)) > MAX_TEXT_CHARS:
            return "\n\n".join(pieces) + CUT_MARK
        file_id = f"{container_id}.{number + 1}"
        try:
            text = document_text(file, file_id, unpacker)
            if not file.is_container and _has_pictures(file):
                text = f"{text or ''}\n[To see its pictures, open attachment {file_id}.]".lstrip()
        except UnreadableMail as refusal:
            refusals.append(refusal)
            text = f"[It cannot be read: {refusal}]"
        except Exception:  # one bad file must not hide the others
            text = "[It cannot be read: It is malformed.]"
        pieces.append(f"---------- {file.name} ----------\n{'[It has no text.]' if text is None else text}")
    if refusals and len(refusals) == len(pieces):
        raise refusals[0]
    return "\n\n".join(pieces)


def _has_pictures(file: File) -> bool:
    from mailward.adapters.mail.pictures import pictured_pages

    try:
        return bool(pictured_pages(file.content()))
    except UnreadableMail:
        return True  # opening it says why they cannot be shown


def _file_text(file: File) -> str | None:
    content, suffix = file.content(), PurePosixPath(file.name).suffix.lower()
    kind = file.type if file.type in (_PDF, body.HTML) else _BY_SUFFIX.get(suffix, file.type)
    found = anydoc.format_from_bytes(content)
    if found == "pdf" or (kind == _PDF and not found):
        return _pdf_text(content)
    if found:
        return clean_text(office_text(content, found))
    charset = file.part.charset if file.part else ""
    if kind == body.HTML:
        return mail_text(clean_text(decoded(content, charset, html=True))).text
    if kind.startswith("text/") or kind in _TEXT_TYPES:
        return clean_text(decoded(content[: MAX_TEXT_CHARS * 8], charset))
    # A locked document does not show its kind, and neither does a damaged one.
    named = anydoc.format_from_extension(suffix)
    return clean_text(office_text(content, named)) if named else None


def _pdf_text(content: bytes) -> str:
    from pypdf import PdfReader

    from mailward.adapters.mail.reading.pdf_entries import entries

    document = PdfReader(BytesIO(content))
    if document.is_encrypted and not document.decrypt(""):
        raise UnreadableMail("The PDF needs a password.")
    text = ""
    for number, page in enumerate(document.pages):
        if number == MAX_PDF_PAGES or len(text) > MAX_TEXT_CHARS:
            return text.strip() + CUT_MARK
        text += clean_text("\n".join((page.extract_text(), *dict.fromkeys(entries(page))))) + "\n\n"
    return text.strip()
