import secrets
from collections import defaultdict
from collections.abc import Sequence
from uuid import UUID

from attrs import evolve, field, frozen

from mailward.domain.accounts.identities import Agent, OwnerCaller
from mailward.domain.addresses.allowlist import ANYONE, MAX_PATTERNS, matching_pattern, parse_patterns
from mailward.domain.addresses.slugs import RetiredAddress
from mailward.domain.addresses.spelling import random_slug
from mailward.domain.agents.events import EventType, Subject, settings_event
from mailward.domain.errors import BadArgument, conflict
from mailward.domain.inboxes import mail_states
from mailward.domain.inboxes.forwarders import parse_forwarders
from mailward.domain.inboxes.inbound import InboundEmail, Status
from mailward.domain.inboxes.inbox import (
    MAX_INSTRUCTIONS_LENGTH,
    Alias,
    DeliveryMode,
    Forwarder,
    Inbox,
    ReplyPolicy,
    Tally,
)
from mailward.domain.inboxes.presentation import MAX_SIGNATURE_LENGTH, parse_signature, parse_time_zone
from mailward.domain.inboxes.reasons import Reason
from mailward.domain.shared.edits import Edit, given, require_seen
from mailward.domain.shared.text import tidy
from mailward.domain.shared.wire import camel, spec
from mailward.domain.usecases.runs.progress import return_claims
from mailward.domain.usecases.runs.subjects import queue
from mailward.domain.usecases.runs.waiting import resume_paused
from mailward.domain.usecases.shared.core import Core, Work, inbox_of
from mailward.domain.workflows.workflow import Workflow
from mailward.ports.store import OneOf, StoreReader, by_key, key_of, place_in_time, where

_SLUG_BYTES = 10


@frozen
class InboxChanges(Edit):
    """What is left out stays as it is."""

    allowlist: tuple[str, ...] | None = field(
        default=None, metadata=spec("Addresses, domains or *. Replaces the list.", most=MAX_PATTERNS)
    )
    instructions: str | None = field(default=None, metadata=spec(most=MAX_INSTRUCTIONS_LENGTH))
    signature: str | None = field(
        default=None, metadata=spec("Plain text below each new reply.", most=MAX_SIGNATURE_LENGTH)
    )
    time_zone: str | None = field(
        default=None, metadata=spec("Such as Europe/Berlin. The agent is told the time there.", most=100)
    )
    reply_policy: ReplyPolicy | None = None
    delivery_mode: DeliveryMode | None = None
    workflow_id: UUID | None = None
    paused: bool | None = None
    forwarders: tuple[Forwarder, ...] | None = field(
        default=None, metadata=spec("Forms and groups that write for others. Replaces the list.")
    )


@frozen
class Overview:
    inbox: Inbox
    tally: Tally
    aliases: tuple[Alias, ...]
    retired: tuple[RetiredAddress, ...]


def new_slug() -> str:
    return random_slug(secrets.token_bytes(_SLUG_BYTES))


async def create_inbox(core: Core, caller: OwnerCaller, agent_id: UUID, changes: InboxChanges) -> Inbox:
    async with core.locked(caller.owner_id) as work:
        await work.owned(Agent, agent_id, "agent")
        if await work.tx.first(Inbox, agent_id=agent_id):
            raise conflict("This agent already has an inbox.")
        inbox = await _changed(
            work, Inbox(work.new_id(), work.owner.id, agent_id, new_slug(), work.now), changes
        )
        work.tx.add(inbox)
        work.tx.emit(settings_event(work.owner.id, Subject.AGENTS))
        return inbox


async def change_inbox(core: Core, caller: OwnerCaller, agent_id: UUID, changes: InboxChanges) -> Inbox:
    async with core.locked(caller.owner_id) as work:
        return await apply_changes(work, caller, await work.inbox(agent_id), changes)


async def apply_changes(work: Work, caller: OwnerCaller, before: Inbox, changes: InboxChanges) -> Inbox:
    require_seen(before, changes.seen, InboxChanges)
    inbox = await _changed(work, before, changes)
    work.tx.save(inbox)
    if inbox.paused and not before.paused:
        await return_claims(work, inbox)
    if before.paused and not inbox.paused:
        await resume_paused(work, inbox)
        await work.recheck_soon()
    if inbox.allowlist != before.allowlist:
        await follow_allowlist(work, before, inbox)
    work.audit(caller, "inbox.changed", inbox.id, ", ".join(map(camel, given(changes))))
    work.announce(EventType.MAILBOX_CHANGED, inbox.id)
    return inbox


async def follow_allowlist(work: Work, before: Inbox, inbox: Inbox) -> None:
    """Held mail says whether its sender is allowed by now, and a sender allowed by name has no cap."""
    changed = {*before.allowlist} ^ {*inbox.allowlist}
    mails = where(InboundEmail, inbox_id=inbox.id)
    if not any("*" in pattern for pattern in changed):
        mails = mails.also(sender=OneOf(changed))
    capped = work.tx.find(mails, reason=Reason.SENDER_CAP)
    strangers = OneOf((Reason.NOT_ALLOWLISTED, Reason.NOW_ALLOWED))
    patterns = frozenset(inbox.allowlist)
    for mail in await work.tx.find(mails, status=Status.QUARANTINED, reason=strangers):
        reason = Reason.NOW_ALLOWED if matching_pattern(patterns, mail.sender) else Reason.NOT_ALLOWLISTED
        if reason is not mail.reason:
            work.tx.save(mail_states.hold(mail, reason))
    named = [
        evolve(mail, matched_pattern=pattern)
        for mail in sorted(await capped, key=place_in_time)
        if (pattern := matching_pattern(patterns, mail.sender)) not in (None, ANYONE)
    ]
    queue(work, named)
    work.announce(EventType.MAILBOX_CHANGED, inbox.id)


async def _changed(work: Work, inbox: Inbox, changes: InboxChanges) -> Inbox:
    if changes.allowlist is not None:
        inbox = evolve(inbox, allowlist=parse_patterns(changes.allowlist))
    if changes.instructions is not None:
        inbox = evolve(inbox, instructions=tidy(changes.instructions))
    if changes.signature is not None:
        inbox = evolve(inbox, signature=parse_signature(changes.signature))
    if changes.time_zone is not None:
        inbox = evolve(inbox, time_zone=parse_time_zone(changes.time_zone))
    if changes.forwarders is not None:
        inbox = evolve(inbox, forwarders=parse_forwarders(changes.forwarders))
    if changes.paused is not None:
        inbox = evolve(inbox, paused=changes.paused)
    inbox = evolve(inbox, reply_policy=changes.reply_policy or inbox.reply_policy)
    if changes.delivery_mode is None and changes.workflow_id is None:
        return inbox
    if changes.delivery_mode is DeliveryMode.AGENT:
        if changes.workflow_id:
            raise BadArgument("workflow_id", "an inbox in agent mode has no workflow")
        return evolve(inbox, delivery_mode=DeliveryMode.AGENT, workflow_id=None)
    if (workflow_id := changes.workflow_id or inbox.workflow_id) is None:
        raise BadArgument("workflow_id", "is required in workflow mode")
    if not (await work.owned(Workflow, workflow_id, "workflow")).active:
        raise conflict("The workflow must be active before it can receive mail.")
    return evolve(inbox, delivery_mode=DeliveryMode.WORKFLOW, workflow_id=workflow_id)


async def overview(core: Core, owner_id: UUID, agent_id: UUID) -> Overview:
    async with core.store.read() as reader:
        inbox = await inbox_of(reader, owner_id, agent_id)
    return await overview_of(core, inbox)


async def overviews(core: Core, owner_id: UUID) -> list[Overview]:
    async with core.store.read() as reader:
        inboxes = await reader.find(Inbox, owner_id=owner_id)
        return await _overviews(reader, sorted(inboxes, key=lambda inbox: inbox.id))


async def with_agents(core: Core, owner_id: UUID) -> list[tuple[Inbox, Agent]]:
    """Enough to choose among them."""
    async with core.store.read() as reader:
        inboxes = reader.find(Inbox, owner_id=owner_id)
        agents = by_key(await reader.find(Agent, owner_id=owner_id))
        return [(inbox, agents[inbox.agent_id]) for inbox in sorted(await inboxes, key=key_of)]


async def overview_of(core: Core, inbox: Inbox) -> Overview:
    async with core.store.read() as reader:
        (only,) = await _overviews(reader, [inbox])
        return only


async def _overviews(reader: StoreReader, inboxes: Sequence[Inbox]) -> list[Overview]:
    ids = OneOf([inbox.id for inbox in inboxes])
    aliases, retired = reader.find(Alias, inbox_id=ids), reader.find(RetiredAddress, inbox_id=ids)
    tallies = {tally.inbox_id: tally for tally in await reader.find(Tally, inbox_id=ids)}
    aliases_of, retired_of = defaultdict(list), defaultdict(list)
    for alias in sorted(await aliases, key=lambda alias: alias.address):
        aliases_of[alias.inbox_id].append(alias)
    for old in sorted(await retired, key=lambda old: old.retired_at, reverse=True):
        retired_of[old.inbox_id].append(old)
    return [
        Overview(
            inbox,
            tallies.get(inbox.id, Tally(inbox.id, inbox.owner_id)),
            tuple(aliases_of[inbox.id]),
            tuple(retired_of[inbox.id]),
        )
        for inbox in inboxes
    ]
