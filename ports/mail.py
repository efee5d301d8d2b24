from collections.abc import Sequence
from typing import Protocol

from mailward.domain.mail import Authentication, Delivery, ParsedMail


class MailReader(Protocol):
    """Reads raw MIME. No call holds up the event loop, however large the mail, and any may raise TryLater."""

    async def parse(self, raw: bytes, return_path: str | None) -> ParsedMail:
        """Raises UnreadableMail."""

    async def attachment(self, raw: bytes, attachment_id: str) -> bytes | None: ...

    async def attachment_text(self, raw: bytes, attachment_id: str) -> str | None:
        """The words in a text file, a PDF, an office document or a container of them; None for other kinds.

        Bounded in time and size. Raises UnreadableMail.
        """

    async def pictured_pages(self, raw: bytes, attachment_id: str) -> tuple[int, ...]:
        """A file's pictures and their slices, or a PDF's scanned or marked pages. Raises UnreadableMail."""

    async def pictures(self, raw: bytes, attachment_id: str, pages: Sequence[int]) -> tuple[bytes, ...]:
        """Those pages as JPEG: upright, scaled down, and without metadata. Raises UnreadableMail."""

    async def safe_html(self, raw: bytes, *, remote_images: bool) -> str | None:
        """The HTML body with nothing active left in it, and its inline images embedded."""


class SenderCheck(Protocol):
    async def check(self, delivery: Delivery, author: str) -> Authentication:
        """Whether `author`, the single From address, sent this. Raises TryLater on a DNS error."""
