"""Deleting mail and what hangs on it. The ledgers and the reply limits keep their records."""

from collections.abc import Collection
from uuid import UUID

from attrs import evolve

from mailward.domain.accounts.identities import Agent, OwnerCaller
from mailward.domain.addresses.spelling import normal_address, without_tag
from mailward.domain.agents.conversations import Conversation, Message, Subtype
from mailward.domain.agents.events import EventType, Subject, settings_event
from mailward.domain.agents.run import Run
from mailward.domain.errors import invalid, not_found
from mailward.domain.inboxes.inbound import InboundEmail
from mailward.domain.inboxes.inbox import Inbox
from mailward.domain.inboxes.threads import ThreadLink
from mailward.domain.money.budget import Task
from mailward.domain.replies.answers import PersonAnswer
from mailward.domain.replies.reply import Reply, Suppression, suppression_id
from mailward.domain.shared.text import quantity
from mailward.domain.team.assignments import Assignment
from mailward.domain.usecases.inboxes.held_names import hold_names
from mailward.domain.usecases.runs.recovery import reconcile
from mailward.domain.usecases.shared.core import Core, Work
from mailward.ports.store import Containing, Not, OneOf


async def delete_thread(core: Core, caller: OwnerCaller, agent_id: UUID, thread_key: UUID) -> None:
    async with core.locked(caller.owner_id) as work:
        inbox = await work.inbox(agent_id)
        if not await work.tx.count(InboundEmail, inbox_id=inbox.id, thread_key=thread_key):
            raise not_found("thread")
        await remove_threads(work, inbox, [thread_key])
        work.audit(caller, "thread.deleted", thread_key)


async def erase_correspondent(core: Core, caller: OwnerCaller, typed_address: str) -> int:
    """From every inbox of the owner, under any plus tag too. Returns how many mails went."""
    if (address := normal_address(typed_address)) is None:
        raise invalid("address", "is not an email address")
    with_a_tag = Containing(address.rpartition("@")[0] + "+")
    async with core.locked(caller.owner_id) as work:
        erased = 0
        for inbox in await work.tx.find(Inbox, owner_id=caller.owner_id):
            tagged = await work.tx.find(InboundEmail, inbox_id=inbox.id, sender=with_a_tag)
            seen = (*(mail.sender for mail in tagged), *inbox.allowlist)
            spellings = OneOf({address, *(each for each in seen if without_tag(each) == address)})
            if keys := await work.tx.ids(InboundEmail, "thread_key", inbox_id=inbox.id, sender=spellings):
                erased += await remove_threads(work, inbox, keys)
            await work.tx.delete(PersonAnswer, inbox_id=inbox.id, recipient=spellings)
            allowed = tuple(each for each in inbox.allowlist if each not in spellings.values)
            if allowed != inbox.allowlist:
                work.tx.save(evolve(inbox, allowlist=allowed))
        await work.tx.delete(Suppression, id=suppression_id(caller.owner_id, address))
        work.audit(caller, "correspondent.erased", None, quantity(erased, "mail"))
        return erased


async def delete_inbox(core: Core, caller: OwnerCaller, agent_id: UUID) -> None:
    async with core.locked(caller.owner_id) as work:
        inbox = await work.inbox(agent_id)
        await work.tx.delete(Conversation, agent_id=agent_id, subtype=Not(Subtype.STANDARD))
        await hold_names(work, inbox)
        await work.tx.delete(Inbox, id=inbox.id)
        work.tx.emit(settings_event(caller.owner_id, Subject.AGENTS))
        await reconcile(work)
        _announce_gone(work, inbox.id)
        work.audit(caller, "inbox.deleted", inbox.id, inbox.slug)


async def delete_agent(core: Core, caller: OwnerCaller, agent_id: UUID) -> None:
    async with core.locked(caller.owner_id) as work:
        agent = await work.owned(Agent, agent_id, "agent")
        for inbox in await work.tx.find(Inbox, agent_id=agent_id):
            await hold_names(work, inbox)
            _announce_gone(work, inbox.id)
        await work.tx.delete(Agent, id=agent_id)
        work.tx.emit(settings_event(caller.owner_id, Subject.AGENTS))
        await reconcile(work)
        work.audit(caller, "agent.deleted", agent.id, agent.name)


async def remove_threads(work: Work, inbox: Inbox, thread_keys: Collection[UUID]) -> int:
    tx, keys = work.tx, OneOf(thread_keys)
    if inbox.conversation_id:
        entries = await tx.ids(InboundEmail, "message_id", thread_key=keys, message_id=Not(None))
        await tx.delete(Message, id=OneOf(entries))
    # Their answers leave the report, so their cost must too.
    tasks = await tx.find(Task, id=OneOf(await tx.ids(Run, "id", conversation_id=keys)))
    tx.save(*(evolve(task, inbox_id=None, mail_received_at=None) for task in tasks))
    await tx.delete(ThreadLink, inbox_id=inbox.id, thread_key=keys)
    await tx.delete(Assignment, thread_key=keys)
    await tx.delete(Conversation, id=keys)
    if copies := await tx.find(Reply, thread_key=keys, written_by=Not(None)):
        await tx.delete(PersonAnswer, inbox_id=inbox.id, header_id=OneOf({each.header_id for each in copies}))
    removed = await tx.delete(InboundEmail, thread_key=keys)
    await reconcile(work)
    work.announce_counts(inbox.id)
    return removed


def _announce_gone(work: Work, inbox_id: UUID) -> None:
    work.announce(EventType.ADDRESS_CHANGED, inbox_id)
    work.announce(EventType.UNREAD_COUNT, inbox_id)
