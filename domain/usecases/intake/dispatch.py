"""Taking admitted mail in: its debit, its session, and its one receive path."""

from collections.abc import Collection, Mapping, Sequence
from uuid import UUID

from attrs import define, evolve

from mailward.domain.accounts.identities import Agent, Runtime
from mailward.domain.agents.conversations import (
    Conversation,
    EventOrigin,
    Message,
    Subtype,
    ThreadSession,
    reason_on_hand_over,
)
from mailward.domain.inboxes import mail_states
from mailward.domain.inboxes.inbound import InboundEmail
from mailward.domain.inboxes.inbox import DeliveryMode, Inbox, Tally
from mailward.domain.inboxes.reasons import Reason
from mailward.domain.mail import Attachment
from mailward.domain.money.ledger import EntryKind
from mailward.domain.replies.reply import Reply
from mailward.domain.replies.reply_states import UNSENT
from mailward.domain.shared.jobs import JobKind, fair_priority
from mailward.domain.usecases.shared.core import Work
from mailward.domain.usecases.workflows.starts import WorkflowStarts
from mailward.ports.store import Not, OneOf, Transaction, by_key


@define
class Dispatcher:
    """Loaded once for any number of mails, and kept current as it goes."""

    tallies: dict[UUID, Tally]
    workflows: WorkflowStarts
    _polling_agents: set[UUID]
    _backlogs: dict[UUID, int]
    _sessions: dict[UUID, ThreadSession]
    _fresh_drafts: list[Reply]

    @classmethod
    async def load(
        cls,
        tx: Transaction,
        works: Mapping[UUID, Work],
        inboxes: Collection[Inbox],
        thread_keys: Collection[UUID],
    ) -> "Dispatcher":
        polling = tx.ids(Agent, "id", id=OneOf({inbox.agent_id for inbox in inboxes}), runtime=Runtime.MCP)
        stored = tx.find(Tally, inbox_id=OneOf([inbox.id for inbox in inboxes]))
        busy = tx.find(Tally, owner_id=OneOf(works), queued=Not(0))
        sessions = tx.find(ThreadSession, thread_key=OneOf(thread_keys))
        drafts = tx.find(Reply, thread_key=OneOf(thread_keys), state=OneOf(UNSENT), stale=False)
        workflows = await WorkflowStarts.load(tx, works)
        backlogs = dict.fromkeys(works, 0)
        for tally in await busy:
            backlogs[tally.owner_id] += tally.queued
        tallies = {inbox.id: Tally(inbox.id, inbox.owner_id) for inbox in inboxes} | by_key(await stored)
        return cls(
            tallies,
            workflows,
            set(await polling),
            backlogs,
            by_key(await sessions),
            await drafts,
        )

    def dispatch(
        self, work: Work, inbox: Inbox, mail: InboundEmail, attachments: Sequence[Attachment]
    ) -> InboundEmail:
        work.debit(mail.id, EntryKind.INBOUND, work.limits.inbound_price)
        self.ensure_session(work, inbox, mail.thread_key)
        anchor_id = add_anchor(work, mail)
        work.tx.save(
            *(evolve(each, stale=True) for each in self._fresh_drafts if each.thread_key == mail.thread_key)
        )
        mail = evolve(
            mail,
            dispatch_seq=self.next_place(inbox),
            message_id=anchor_id,
            runtime_message_id=anchor_id,
        )
        return mail_states.dispatch(mail, self.route(work, inbox, mail, attachments))

    def route(
        self, work: Work, inbox: Inbox, mail: InboundEmail, attachments: Sequence[Attachment]
    ) -> Reason:
        """Starts the mail on the inbox's receive path, and gives the reason that it shows there."""
        if inbox.delivery_mode is DeliveryMode.WORKFLOW:
            names = [each.name for each in attachments]
            return self.workflows.deliver(work, inbox, mail, names)
        session, polls = self._sessions.get(mail.thread_key), inbox.agent_id in self._polling_agents
        reason = reason_on_hand_over(session, agent_polls=polls, automatic=mail.automatic is not None)
        if reason is Reason.QUEUED:
            work.enqueue(JobKind.WAKE, mail.thread_key, priority=fair_priority(self._backlogs[work.owner.id]))
            self._backlogs[work.owner.id] += 1
        return reason

    def ensure_session(self, work: Work, inbox: Inbox, thread_key: UUID) -> ThreadSession:
        if thread_key not in self._sessions:
            self._sessions[thread_key] = ThreadSession(thread_key, inbox.id, work.now)
            conversation = Conversation(
                id=thread_key,
                owner_id=inbox.owner_id,
                agent_id=inbox.agent_id,
                subtype=Subtype.EMAIL_THREAD,
                created_at=work.now,
                hidden=True,
                read_at=work.now,
            )
            work.tx.add(conversation, self._sessions[thread_key])
        return self._sessions[thread_key]

    def next_place(self, inbox: Inbox) -> int:
        """Given out under the owner's lock, so places commit in order and a poller misses none."""
        tally = self.tallies[inbox.id]
        self.tallies[inbox.id] = evolve(tally, last_dispatch=tally.last_dispatch + 1)
        return tally.last_dispatch + 1


def add_anchor(work: Work, mail: InboundEmail) -> UUID:
    """The mail's entry in its thread's discussion."""
    anchor = Message(
        work.new_id(), mail.owner_id, mail.thread_key, work.now, EventOrigin.INBOUND_EMAIL, inbound_id=mail.id
    )
    work.tx.add(anchor)
    return anchor.id
