"""What keeps many of an inbox's mails waiting at once. Each cause is one condition, with a count."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from uuid import UUID

from attrs import evolve, frozen

from mailward.domain.accounts.identities import Owner
from mailward.domain.agents.conversations import Conversation
from mailward.domain.agents.model_health import Pause
from mailward.domain.inboxes import quarantine
from mailward.domain.inboxes.inbound import InboundEmail, Status
from mailward.domain.inboxes.inbox import Inbox, Tally
from mailward.domain.inboxes.mail_states import BACKLOGS
from mailward.domain.inboxes.quarantine import Quota
from mailward.domain.inboxes.reasons import Reason
from mailward.domain.money import budget
from mailward.domain.money.budget import MONTH, SpendingHour
from mailward.domain.shared.channels import Channel, ChannelKind, is_failing
from mailward.domain.shared.limits import Limits
from mailward.domain.shared.windows import HOUR
from mailward.domain.usecases.money.spending import read_budget
from mailward.domain.usecases.runs.model_gate import read_health
from mailward.domain.usecases.shared.channel_health import read_channels
from mailward.domain.usecases.shared.core import Core, inbox_of
from mailward.ports.store import Between, Not, OneOf, StoreReader, Where, oldest, ordered_by, where

# A polling agent that has left mail alone for this long may not be running.
_AGENT_AWAY = timedelta(minutes=15)
# A quota that cannot take a mail of this size is as good as full.
_ORDINARY_BYTES = 100_000
QUARANTINE_FULL = "quarantine_full"
SOURCE_FAILING, TRANSPORT_FAILING = FAILING = ("source_failing", "transport_failing")


@frozen
class Backlog:
    # A mail's reason, QUARANTINE_FULL, or one of FAILING, which count no mail.
    cause: str
    count: int
    # When the last of it is expected to go on, where that is known.
    clears_at: datetime | None = None
    # When it is next tried, where nobody knows how that will end.
    next_try_at: datetime | None = None
    needs_person: bool = False
    detail: str | None = None
    pause: Pause | None = None
    quota: Quota | None = None


@frozen
class _Common:
    """What is the same for every inbox, and so is read once."""

    now: datetime
    limits: Limits
    failing: list[Backlog]
    # Read only while a channel fails.
    operator_ids: list[UUID]


async def backlogs_of(core: Core, owner_id: UUID, agent_id: UUID) -> list[Backlog]:
    async with core.store.read() as reader:
        return await read_backlogs(core, reader, await inbox_of(reader, owner_id, agent_id))


async def all_backlogs(core: Core) -> list[tuple[Inbox, Backlog]]:
    async with core.store.read() as reader:
        return await read_all_backlogs(core, reader, await read_channels(reader))


async def read_all_backlogs(
    core: Core, reader: StoreReader, channels: Sequence[Channel]
) -> list[tuple[Inbox, Backlog]]:
    """Of the whole installation, without the ones that only wait for their owner's own agent or choice."""
    tallies = reader.find(Tally, held=Not(0))
    waiting = reader.ids(InboundEmail, "inbox_id", reason=OneOf(BACKLOGS))
    common = await _read_common(core, reader, channels)
    full = [tally.inbox_id for tally in await tallies if _full_quotas(tally, common.limits)]
    theirs = await reader.ids(Inbox, "id", owner_id=OneOf(common.operator_ids))
    found = await reader.find(Inbox, id=OneOf({*await waiting, *full, *theirs}))
    inboxes = sorted(found, key=lambda inbox: inbox.id)
    return [
        (inbox, backlog)
        for inbox in inboxes
        for backlog in await _of_inbox(reader, inbox, common)
        if backlog.cause in (*BACKLOGS, QUARANTINE_FULL, *FAILING)
    ]


async def read_backlogs(core: Core, reader: StoreReader, inbox: Inbox) -> list[Backlog]:
    return await _of_inbox(reader, inbox, await _read_common(core, reader, await read_channels(reader)))


async def _read_common(core: Core, reader: StoreReader, channels: Sequence[Channel]) -> _Common:
    now, limits = core.clock.now(), await core.limits(reader)
    failing = _failing_channels(channels, now)
    return _Common(now, limits, failing, await reader.ids(Owner, "id", is_operator=True) if failing else [])


async def _of_inbox(reader: StoreReader, inbox: Inbox, common: _Common) -> list[Backlog]:
    now, limits, failing = common.now, common.limits, common.failing
    mails = where(InboundEmail, inbox_id=inbox.id, status=Not(Status.DISCARDED))
    counts = {reason: reader.count(mails, reason=reason) for reason in (*BACKLOGS, Reason.RESTORED)}
    allowed = reader.count(mails, reason=Reason.NOW_ALLOWED, status=Status.QUARANTINED)
    by_dispatch = ordered_by(InboundEmail, "dispatch_seq", limit=1)
    longest = reader.first(mails, by_dispatch, reason=Reason.AWAITING_AGENT, dispatch_seq=Not(None))
    tally = reader.get(Tally, inbox.id)
    backlogs = [
        await _backlog(reader, inbox, limits, now, mails.also(reason=reason), Backlog(reason, await count))
        for reason, count in counts.items()
        if await count
    ]
    if await allowed:
        backlogs.append(Backlog(Reason.NOW_ALLOWED, await allowed, needs_person=True))
    if (mail := await longest) and mail.created_at < now - _AGENT_AWAY:
        backlogs.append(
            Backlog(Reason.AWAITING_AGENT, await reader.count(mails, reason=Reason.AWAITING_AGENT))
        )
    # The words of a failure may name another owner's correspondent.
    if inbox.owner_id not in common.operator_ids:
        failing = [evolve(each, detail=None) for each in failing]
    return [*failing, *backlogs, *_full_quotas(await tally or Tally(inbox.id, inbox.owner_id), limits)]


def _failing_channels(channels: Sequence[Channel], now: datetime) -> list[Backlog]:
    failing = [each for each in channels if is_failing(each, now)]
    causes = {ChannelKind.SOURCE: SOURCE_FAILING, ChannelKind.TRANSPORT: TRANSPORT_FAILING}
    return [
        Backlog(cause, 0, needs_person=True, detail=" ".join(problems))
        for kind, cause in causes.items()
        if (problems := [f"{each.name}: {each.problem}" for each in failing if each.kind is kind])
    ]


async def _backlog(
    reader: StoreReader,
    inbox: Inbox,
    limits: Limits,
    now: datetime,
    mails: Where[InboundEmail],
    bare: Backlog,
) -> Backlog:
    timed = mails.also(due_at=Not(None))
    soonest = reader.first(timed, ordered_by(InboundEmail, "due_at", limit=1))
    last = await reader.first(timed, ordered_by(InboundEmail, "due_at", limit=1, descending=True))
    first = await soonest
    next_try_at, detail = (first.due_at, first.reason_detail) if first else (None, None)
    match bare.cause:
        case Reason.REPLY_LIMIT:
            return evolve(
                bare, clears_at=last.due_at if last else None, next_try_at=next_try_at, detail=detail
            )
        case Reason.SENDER_CAP:
            return evolve(bare, clears_at=last.due_at if last else None, next_try_at=next_try_at)
        case Reason.DELIVERY_DELAYED | Reason.WEBHOOK_DOWN:
            return evolve(bare, next_try_at=next_try_at, detail=detail)
        case Reason.MODEL_DOWN:
            health = await read_health(reader)
            return evolve(
                bare,
                next_try_at=health.next_probe_at or next_try_at,
                needs_person=health.pause in (Pause.SETUP, Pause.OVERRUN),
                detail=health.detail or detail,
                pause=health.pause,
            )
        case Reason.BUDGET:
            return await _over_budget(reader, inbox, limits, now, mails, bare)
    return evolve(bare, needs_person=True)


async def _over_budget(
    reader: StoreReader,
    inbox: Inbox,
    limits: Limits,
    now: datetime,
    mails: Where[InboundEmail],
    bare: Backlog,
) -> Backlog:
    mail = await reader.first(mails, oldest(1))
    needed = await reader.total(Conversation, "awaited_budget", id=OneOf([mail.thread_key] if mail else []))
    hours = reader.find(SpendingHour, owner_id=inbox.owner_id, hour=Between(now - MONTH - HOUR))
    status = await read_budget(reader, inbox.owner_id, limits, now)
    needed = min(needed, status.run_limit)
    room_at = budget.room_at(status, needed, await hours, now)
    return evolve(
        bare, clears_at=room_at, needs_person=room_at is None, detail=budget.shortfall(status, needed)
    )


def _full_quotas(tally: Tally, limits: Limits) -> list[Backlog]:
    size = min(_ORDINARY_BYTES, limits.quarantine_bytes // 10)
    return [
        Backlog(QUARANTINE_FULL, quarantine.used(tally, quota)[0], needs_person=True, quota=quota)
        for quota in Quota
        if quarantine.used(tally, quota)[0] and not quarantine.has_room(tally, quota, size, limits)
    ]
