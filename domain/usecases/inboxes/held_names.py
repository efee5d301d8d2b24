"""A paid name outlasts its inbox, or the next buyer would get the mail of its customers."""

from uuid import UUID

from mailward.domain.addresses.slugs import HeldName, RetiredAddress
from mailward.domain.inboxes.inbox import Inbox
from mailward.domain.usecases.shared.core import Core, Work


async def hold_names(work: Work, inbox: Inbox) -> None:
    """Call it before the inbox is deleted, in the same transaction."""
    retired = await work.tx.find(RetiredAddress, inbox_id=inbox.id, is_custom=True)
    slugs = {old.slug for old in retired} | ({inbox.slug} if inbox.is_custom else set())
    work.tx.save(*(HeldName(slug, inbox.owner_id, work.now) for slug in sorted(slugs)))


async def held_names(core: Core, owner_id: UUID) -> list[HeldName]:
    async with core.store.read() as reader:
        return sorted(await reader.find(HeldName, owner_id=owner_id), key=lambda held: held.slug)
