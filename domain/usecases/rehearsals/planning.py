"""Choosing the mail for a rehearsal, with what it can cost, and starting it."""

from collections.abc import Sequence
from uuid import UUID

from attrs import evolve, field, frozen

from mailward.domain.accounts.identities import Agent, OwnerCaller, Runtime
from mailward.domain.addresses.spelling import normal_address
from mailward.domain.agents.rehearsal import MAX_REHEARSALS, MAX_TAKES, Rehearsal, Sample, Take
from mailward.domain.errors import conflict, invalid, not_found
from mailward.domain.inboxes.inbound import InboundEmail, Status
from mailward.domain.inboxes.inbox import Inbox
from mailward.domain.money import budget
from mailward.domain.shared.jobs import AFTER_ALL_MAIL, JobKind
from mailward.domain.shared.text import tidy
from mailward.domain.shared.wire import spec
from mailward.domain.usecases.money.spending import budget_status
from mailward.domain.usecases.runs.recovery import reconcile
from mailward.domain.usecases.shared.core import Core, Work, found
from mailward.ports.store import OneOf, newest, place_in_time, where


@frozen
class RehearsalRequest:
    """It takes one of these."""

    inbound_ids: tuple[UUID, ...] | None = field(default=None, metadata=spec(least=1, most=MAX_TAKES))
    last: int | None = field(
        default=None, metadata=spec("So many of the newest mails.", least=1, most=MAX_TAKES)
    )
    sample: Sample | None = None
    again: UUID | None = field(default=None, metadata=spec("An earlier rehearsal, whose mails to run again."))


@frozen
class Quote:
    """In millionths of a dollar."""

    mails: int
    most: int = field(metadata=spec("It cannot cost more, under the limits as they are now."))
    most_for_one_call_each: int = field(metadata=spec("For short mails that are answered in one call."))


@frozen
class _Part:
    inbound_id: UUID | None
    sample: Sample | None = None
    earlier_id: UUID | None = None


async def quote(core: Core, owner_id: UUID, agent_id: UUID, request: RehearsalRequest) -> Quote:
    async with core.locked(owner_id) as work:
        count = len(await _parts(work, await _hosted_inbox(work, agent_id), request))
        status = await budget_status(work)
    # What other runs hold now may be free by then.
    room = max(0, status.left + status.day.reserved)
    most = min(count * status.run_limit, room)
    return Quote(count, most, min(count * core.usual_reservation, most))


async def begin(core: Core, caller: OwnerCaller, agent_id: UUID, request: RehearsalRequest) -> Rehearsal:
    async with core.locked(caller.owner_id) as work:
        inbox = await _hosted_inbox(work, agent_id)
        parts, status = await _parts(work, inbox, request), await budget_status(work)
        if status.left + status.day.reserved <= 0:
            raise budget.refusal(
                status, core.usual_reservation, to_operator=caller.acts_as_operator(work.owner)
            )
        kept = sorted(await work.tx.find(Rehearsal, inbox_id=inbox.id), key=place_in_time, reverse=True)
        if old := [each.id for each in kept[MAX_REHEARSALS - 1 :] if each.id != request.again]:
            await work.tx.delete(Rehearsal, id=OneOf(old))
        rehearsal = Rehearsal(work.new_id(), caller.owner_id, inbox.id, work.now, request.again)
        work.tx.add(rehearsal)
        for place, part in enumerate(parts):
            work.tx.add(
                Take(work.new_id(), rehearsal.id, place, part.inbound_id, part.sample, part.earlier_id)
            )
        work.enqueue(JobKind.REHEARSE, rehearsal.id, priority=AFTER_ALL_MAIL)
        work.audit(caller, "rehearsal.started", rehearsal.id)
        return rehearsal


async def delete(core: Core, caller: OwnerCaller, agent_id: UUID, rehearsal_id: UUID) -> None:
    """Also stops one that is under way."""
    async with core.locked(caller.owner_id) as work:
        inbox = await work.inbox(agent_id)
        if not await work.tx.delete(Rehearsal, id=rehearsal_id, inbox_id=inbox.id):
            raise not_found("rehearsal")
        await reconcile(work)


async def _hosted_inbox(work: Work, agent_id: UUID) -> Inbox:
    inbox = await work.inbox(agent_id)
    if (await work.owned(Agent, agent_id, "agent")).runtime is not Runtime.MODEL:
        raise conflict("Only the hosted agent can rehearse, and this inbox has an agent of your own.")
    return inbox


async def _parts(work: Work, inbox: Inbox, request: RehearsalRequest) -> Sequence[_Part]:
    # Held mail stays from every agent, in a rehearsal too.
    mails = where(InboundEmail, inbox_id=inbox.id, status=Status.DISPATCHED)
    match request:
        case RehearsalRequest(tuple(ids), None, None, None):
            if len(await work.tx.ids(mails, "id", id=OneOf(ids))) < len({*ids}):
                raise not_found("mail")
            parts = [_Part(each) for each in dict.fromkeys(ids)]
        case RehearsalRequest(None, int(last), None, None):
            parts = [_Part(each.id) for each in await work.tx.find(mails, newest(last), automatic=None)]
        case RehearsalRequest(None, None, Sample() as sample, None):
            parts = [_Part(None, _tidied(sample))]
        case RehearsalRequest(None, None, None, UUID() as again):
            found(await work.tx.first(Rehearsal, id=again, inbox_id=inbox.id), "rehearsal")
            takes = sorted(await work.tx.find(Take, rehearsal_id=again), key=lambda take: take.place)
            parts = [_Part(each.inbound_id, each.sample, each.id) for each in takes]
        case _:
            raise invalid(
                "last",
                "is needed, or else named mails, a sample or a repeat, and only one of these",
            )
    if not parts:
        raise conflict("There is no mail to rehearse on. Import a mailbox, or type a sample.")
    return parts


def _tidied(sample: Sample) -> Sample:
    if (sender := normal_address(sample.sender)) is None:
        raise invalid("sample.sender", "is not an email address")
    if not (text := tidy(sample.text)):
        raise invalid("sample.text", "must not be blank")
    return evolve(sample, sender=sender, text=text)
