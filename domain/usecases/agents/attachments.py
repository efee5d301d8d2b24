"""An attachment as an agent reads it: its words, and then its pictures."""

from base64 import b64encode
from collections.abc import Mapping, Sequence
from typing import Any
from uuid import UUID

from attrs import frozen

from mailward.domain.accounts.identities import AgentCaller
from mailward.domain.agents.catalog import text_page
from mailward.domain.agents.model import Picture
from mailward.domain.agents.shown_mail import ShownImage
from mailward.domain.errors import Refusal, conflict, not_found
from mailward.domain.inboxes.inbound import MailContent
from mailward.domain.mail import UnreadableMail
from mailward.domain.usecases.runs.scope import scope_of
from mailward.domain.usecases.shared.core import Core, found
from mailward.ports.mail import MailReader

IMAGE_TYPE = "image/jpeg"
IMAGES_AT_ONCE = 4
_OTHER_KIND = (
    "Only plain text, HTML, PDF, office documents, mails, zips, and JPEG, PNG, WebP, GIF, HEIC, AVIF, TIFF "
    "and BMP images can be read."
)


@frozen
class Attachments:
    core: Core
    reader: MailReader

    async def read(
        self, raw: bytes, content: MailContent, attachment_id: str, offset: int
    ) -> tuple[str, tuple[ShownImage, ...], int | None]:
        """Text, images and the next offset. Each image takes one place after the end of the text."""
        _check_listed(content, attachment_id)
        # A file that fails as text may still be drawn, and the other way round.
        problems: list[UnreadableMail] = []
        text, pages = None, tuple[int, ...]()
        try:
            text = await self.reader.attachment_text(raw, attachment_id)
        except UnreadableMail as problem:
            problems.append(problem)
        part, next_offset = text_page(text or "", offset)
        if next_offset is not None:
            return part, (), next_offset
        try:
            pages = await self.reader.pictured_pages(raw, attachment_id)
        except UnreadableMail as problem:
            problems.append(problem)
        if not (text or pages) and (problems or text is None):
            raise _unreadable(problems[0]) if problems else conflict(_OTHER_KIND)
        start = max(0, offset - len(text or ""))
        end = start + IMAGES_AT_ONCE
        images = tuple(ShownImage(attachment_id, page) for page in pages[start:end])
        return part, images, len(text or "") + end if end < len(pages) else None

    async def images(
        self, caller: AgentCaller, inbound_id: UUID, attachment_id: str, pages: Sequence[int]
    ) -> tuple[bytes, ...]:
        async with self.core.store.read() as store:
            scope = await scope_of(store, caller, self.core.clock.now())
            mail = await scope.readable(store, inbound_id)
            _check_listed(found(await store.get(MailContent, mail.id), "mail"), attachment_id)
            raw = found(await store.raw_mail(mail.id), "mail")
        try:
            images = await self.reader.pictures(raw, attachment_id, pages)
        except UnreadableMail as problem:
            raise _unreadable(problem) from problem
        if not images:
            raise conflict("The attachment is no photo or PDF, or has no such page.")
        return images

    async def named_in(self, caller: AgentCaller, result: Mapping[str, Any]) -> tuple[Picture, ...]:
        """The images that an action's result lists, for an agent that is handed them with it."""
        if not (listed := result.get("images")):
            return ()
        pages = [each["page"] for each in listed]
        images = await self.images(caller, UUID(result["id"]), listed[0]["attachmentId"], pages)
        return tuple(Picture(IMAGE_TYPE, b64encode(image).decode()) for image in images)


def _check_listed(content: MailContent, attachment_id: str) -> None:
    if all(each.id != attachment_id for each in content.attachments):
        raise not_found("attachment")


def _unreadable(problem: UnreadableMail) -> Refusal:
    return conflict(f"The attachment cannot be read: {problem}")
