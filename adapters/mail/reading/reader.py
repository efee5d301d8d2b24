"""The MailReader: small plain mail is read on the spot, everything else in a child process."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

from mailward.adapters.mail.reading import parsing
from mailward.adapters.mail.reading.workers import Workers
from mailward.domain.mail import MAX_MAIL_BYTES, ParsedMail, UnreadableMail

MAIL_SECONDS = 2
DOCUMENT_SECONDS = 10
SECONDS_PER_MEGABYTE = 1
_SMALL_BYTES = 1024**2

_Result = TypeVar("_Result")


class MimeReader:
    """Any call raises TryLater if its child process cannot start or is stopped from outside."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        # Two queues, so that everyday mail never waits behind a huge one or a PDF.
        self._quick = Workers(2, environment)
        self._slow = Workers(2, environment)
        self._on_the_spot = asyncio.Lock()

    async def parse(self, raw: bytes, return_path: str | None) -> ParsedMail:
        # One for each turn of the event loop, so that a burst does not keep the database waiting.
        async with self._on_the_spot:
            await asyncio.sleep(0)
            if mail := parsing.parse_if_light(raw, return_path):
                return mail
        return await self._in_child(MAIL_SECONDS, parsing.parse, raw, return_path)

    async def attachment(self, raw: bytes, attachment_id: str) -> bytes | None:
        return await self._in_child(MAIL_SECONDS, parsing.attachment, raw, attachment_id)

    async def attachment_text(self, raw: bytes, attachment_id: str) -> str | None:
        return await self._in_child(DOCUMENT_SECONDS, parsing.attachment_text, raw, attachment_id)

    async def pictured_pages(self, raw: bytes, attachment_id: str) -> tuple[int, ...]:
        return await self._in_child(DOCUMENT_SECONDS, parsing.pictured_pages, raw, attachment_id)

    async def pictures(self, raw: bytes, attachment_id: str, pages: Sequence[int]) -> tuple[bytes, ...]:
        return await self._in_child(DOCUMENT_SECONDS, parsing.pictures, raw, attachment_id, pages)

    async def safe_html(self, raw: bytes, *, remote_images: bool) -> str | None:
        return await self._in_child(MAIL_SECONDS, parsing.safe_html, raw, remote_images)

    async def _in_child(
        self, seconds: int, job: Callable[..., _Result], raw: bytes, *details: object
    ) -> _Result:
        if len(raw) > MAX_MAIL_BYTES:
            raise UnreadableMail(f"The mail is larger than {MAX_MAIL_BYTES // 1024**2} MiB.")
        workers = self._quick if seconds == MAIL_SECONDS and len(raw) <= _SMALL_BYTES else self._slow
        allowed = seconds + SECONDS_PER_MEGABYTE * len(raw) / 1024**2
        return await asyncio.wrap_future(workers.submit(allowed, job, raw, *details))
