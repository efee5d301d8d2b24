"""Naming a forwarder, and giving the mail that came from it earlier to those who wrote it."""

from collections.abc import Sequence
from uuid import UUID

from attrs import define, field

from mailward.domain.accounts.identities import OwnerCaller
from mailward.domain.inboxes.forwarders import forwarded, forwarder_address, taken_from
from mailward.domain.inboxes.inbound import InboundEmail, Status
from mailward.domain.inboxes.inbox import Forwarder, Inbox
from mailward.domain.inboxes.mail_states import Condition, condition_of
from mailward.domain.inboxes.reasons import Reason
from mailward.domain.shared.wire import spec
from mailward.domain.usecases.inboxes.inbox_settings import InboxChanges, apply_changes
from mailward.domain.usecases.intake.readdressing import readdress_thread
from mailward.domain.usecases.intake.triage import release_mail
from mailward.domain.usecases.runs.scope import require_active
from mailward.domain.usecases.shared.core import Core, Work, found, inbox_of
from mailward.domain.usecases.shared.paging import locked_batches
from mailward.ports.store import Not, where

_RELEASABLE = (Reason.UNAUTHENTICATED, Reason.NOT_ALLOWLISTED, Reason.NOW_ALLOWED)


@define
class TakenUp:
    """Counts of the forwarder's unanswered mails."""

    going_on: int = field(default=0, metadata=spec("On their way to an answer for their writers."))
    held: int = field(default=0, metadata=spec("Not proved to come from it, or not on the allowlist."))


async def name_forwarder(
    core: Core, caller: OwnerCaller, agent_id: UUID, forwarder: Forwarder, *, release: bool
) -> TakenUp:
    """Doing it again is harmless, and finishes what an interruption left."""
    async with core.locked(caller.owner_id) as work:
        inbox = await work.inbox(agent_id)
        if release:
            require_active(inbox)
        await apply_changes(work, caller, inbox, InboxChanges(forwarders=(*inbox.forwarders, forwarder)))
    return await take_up_forwarded(core, caller, agent_id, forwarder_address(forwarder.address), release)


async def take_up_forwarded(
    core: Core, caller: OwnerCaller, agent_id: UUID, only: str | None = None, release: bool = False
) -> TakenUp:
    """For all of the inbox's forwarders, or `only` one. `release` overrides the sender checks too."""
    async with core.store.read() as reader:
        inbox_id = (await inbox_of(reader, caller.owner_id, agent_id)).id
    result = TakenUp()

    async def take(work: Work, batch: Sequence[InboundEmail]) -> None:
        inbox = await work.inbox(agent_id)
        for listed in batch:
            if _came_from(inbox, listed, only):
                mail = await _current(work, listed)
                await readdress_thread(work, inbox, mail)
                mail = await _current(work, mail)
                if release and _is_held(mail):
                    await release_mail(work, caller, inbox, mail)
                    mail = await _current(work, mail)
                result.held += _is_held(mail)
                result.going_on += bool(taken_from(mail)) and condition_of(mail) is not Condition.CLOSED

    unanswered = where(
        InboundEmail, inbox_id=inbox_id, forwarding=Not(None), answered=False, status=Not(Status.DISCARDED)
    )
    await locked_batches(core, caller.owner_id, unanswered, take)
    return result


def _came_from(inbox: Inbox, mail: InboundEmail, only: str | None) -> bool:
    said = forwarded(mail, inbox.forwarders, released=True).forwarding
    return said is not None and said.via is not None and only in (None, said.via, said.group)


def _is_held(mail: InboundEmail) -> bool:
    return mail.status is Status.QUARANTINED and mail.reason in _RELEASABLE


async def _current(work: Work, mail: InboundEmail) -> InboundEmail:
    """An earlier mail of its thread may have taken it along."""
    return found(await work.tx.get(InboundEmail, mail.id), "mail")
