"""Several people at work on one queue."""

from uuid import UUID

from mailward.domain.accounts.identities import OwnerCaller
from mailward.domain.accounts.people import Person
from mailward.domain.agents.events import Event, EventType
from mailward.domain.errors import BadArgument
from mailward.domain.inboxes.inbound import InboundEmail, Status
from mailward.domain.team.assignments import Assignment, Presence
from mailward.domain.usecases.shared.core import Core, found, inbox_of
from mailward.domain.usecases.shared.people import assignee_of, people_of
from mailward.ports.events import Events
from mailward.ports.mail_index import Listed, MailIndex, Selection
from mailward.ports.store import Not, StoreReader, by_key, newest, where

MAX_RELATED = 10


async def assign(
    core: Core, caller: OwnerCaller, agent_id: UUID, thread_key: UUID, person_id: UUID | None
) -> Person | None:
    async with core.locked(caller.owner_id) as work:
        mail = await _newest_mail(work.tx, caller.owner_id, agent_id, thread_key)
        asked = work.tx.get(Assignment, thread_key)
        people, before = by_key(await people_of(work.tx, caller.owner_id)), await asked
        if person_id is not None and person_id not in people:
            raise BadArgument("person_id", "is not the owner or a member of this account")
        person: Person | None = people.get(person_id)
        if person_id == (before.person_id if before else None):
            return person
        if person:
            work.tx.save(Assignment(thread_key, mail.inbox_id, person.id))
            work.audit(caller, "thread.assigned", thread_key, person.email)
        else:
            await work.tx.delete(Assignment, thread_key=thread_key)
            work.audit(caller, "thread.unassigned", thread_key)
        work.announce(EventType.MAILBOX_CHANGED, mail.inbox_id, thread_key)
        return person


async def assignee(core: Core, owner_id: UUID, agent_id: UUID, thread_key: UUID) -> Person | None:
    async with core.store.read() as reader:
        await _newest_mail(reader, owner_id, agent_id, thread_key)
        return await assignee_of(reader, owner_id, thread_key)


async def related(
    core: Core, index: MailIndex, owner_id: UUID, agent_id: UUID, thread_key: UUID
) -> list[Listed]:
    """The same sender's latest other threads in this inbox. No agent is ever shown them."""
    async with core.store.read() as reader:
        mail = await _newest_mail(reader, owner_id, agent_id, thread_key)
    # Mail with no single author has an empty sender, which is nobody.
    if not mail.sender:
        return []
    others = where(
        InboundEmail,
        inbox_id=mail.inbox_id,
        sender=mail.sender,
        thread_key=Not(thread_key),
        status=Not(Status.DISCARDED),
    )
    return await index.recent(Selection(others, by_thread=True), MAX_RELATED)


async def tell_presence(
    core: Core,
    events: Events,
    caller: OwnerCaller,
    agent_id: UUID,
    thread_key: UUID,
    tab: UUID,
    state: Presence,
) -> None:
    """Nothing is stored: those who have the thread open hear it, and forget whoever falls silent."""
    async with core.store.read() as reader:
        await _newest_mail(reader, caller.owner_id, agent_id, thread_key)
    data = {
        "threadKey": str(thread_key),
        "personId": str(caller.person_id),
        "tab": str(tab),
        "state": state.value,
    }
    await events.publish(Event(caller.owner_id, EventType.PRESENCE, data))


async def _newest_mail(reader: StoreReader, owner_id: UUID, agent_id: UUID, thread_key: UUID) -> InboundEmail:
    inbox = await inbox_of(reader, owner_id, agent_id)
    return found(
        await reader.first(InboundEmail, newest(1), inbox_id=inbox.id, thread_key=thread_key), "thread"
    )
