"""Reads the files that owners add, in limited child processes."""

import asyncio
import re
from base64 import encodebytes
from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import Any

from mailward.adapters.mail.reading.workers import Workers
from mailward.domain.errors import Code, Refusal
from mailward.domain.knowledge.articles import Content
from mailward.domain.mail import UnreadableMail
from mailward.domain.mail.alternatives import HIDDEN_MARK
from mailward.ports.mail import MailReader

_SECONDS = 20
# The function in `markup` for each.
_TEXT_KINDS = {
    **dict.fromkeys((".md", ".markdown", ".mdx"), "markdown"),
    **dict.fromkeys((".txt", ".text", ".rst"), "plain"),
    **dict.fromkeys((".html", ".htm", ".xhtml"), "html"),
    **dict.fromkeys((".csv", ".tsv"), "table"),
}
_AS_ATTACHMENTS = (".pdf", ".docx")
_SPREADSHEETS = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers")
# The reader adds them on a line of their own. They are the authors' remarks, and not for senders.
_REMARKS = re.compile(rf"^(?:\[(?:Comments|Note)\] .*|{re.escape(HIDDEN_MARK)})$", re.MULTILINE)


class FileDocuments:
    def __init__(self, reader: MailReader, environment: Mapping[str, str]) -> None:
        self._reader = reader
        self._workers = Workers(2, environment)

    def is_known(self, name: str) -> bool:
        return _suffix(name) in (*_TEXT_KINDS, *_AS_ATTACHMENTS)

    async def read(self, name: str, data: bytes) -> list[Content]:
        title, suffix = re.sub("[-_]+", " ", PurePosixPath(name).stem).strip() or name, _suffix(name)
        try:
            if suffix in _TEXT_KINDS:
                contents = await self.parse(_TEXT_KINDS[suffix], data, title)
            elif suffix in _AS_ATTACHMENTS:
                contents = [Content(title, await self._attached_text(suffix, data))]
            elif suffix in _SPREADSHEETS:
                raise UnreadableMail("Save it as CSV, with the columns Question and Answer, and add that.")
            else:
                raise UnreadableMail("Only Markdown, text, HTML, PDF, docx and CSV files can be added.")
            if not any(each.text.strip() for each in contents):
                raise UnreadableMail("It has no text." + " A scan needs OCR first." * (suffix == ".pdf"))
        except UnreadableMail as error:
            raise Refusal(Code.INVALID, str(error)) from error
        return list(contents)

    async def parse(self, function: str, data: bytes, *more: object) -> Any:
        """Calls a function in `markup`. Raises UnreadableMail."""
        return await asyncio.wrap_future(self._workers.submit(_SECONDS, _in_child, data, function, *more))

    async def _attached_text(self, suffix: str, data: bytes) -> str:
        from mailward.adapters.mail.reading.documents import CUT_MARK

        text = await self._reader.attachment_text(await asyncio.to_thread(_as_mail, suffix, data), "1") or ""
        if text.endswith(CUT_MARK):
            raise UnreadableMail("It is too long to be read whole. Split it.")
        return _REMARKS.sub("", text)


def _suffix(name: str) -> str:
    return PurePosixPath(name.strip()).suffix.lower()


def _as_mail(suffix: str, data: bytes) -> bytes:
    head = (
        "Content-Type: application/octet-stream\r\nContent-Transfer-Encoding: base64\r\n"
        f"Content-Disposition: attachment; filename=file{suffix}\r\n\r\n"
    )
    return head.encode() + encodebytes(data)


def _in_child(data: bytes, function: str, *more: object) -> object:
    """By name, so that the server never imports the parsers."""
    from mailward.adapters.knowledge import markup

    return getattr(markup, function)(data, *more)
