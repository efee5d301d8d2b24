"""Taking admitted mail in: its debit, its session, and its one receive path."""

from collections.abc import Collection, Mapping, Sequence
from uuid import UUID

from attrs import define, evolve

from mailward.domain.accounts.identities import Agent, Runtime
from mailward.domain.addresses.spelling import without_tag
from mailward.domain.agents.conversations import (
    Conversation,
    EventOrigin,
    Message,
    Subtype,
    ThreadSession,
    reason_on_hand_over,
)
from mailward.domain.inboxes import admission, mail_states
from mailward.domain.inboxes.forwarders import forwarded, kind_of, taken_from
from mailward.domain.inboxes.inbound import InboundEmail, Status
from mailward.domain.inboxes.inbox import DeliveryMode, Inbox, Tally
from mailward.domain.inboxes.mail_states import set_state
from mailward.domain.inboxes.reasons import Reason
from mailward.domain.mail import Attachment
from mailward.domain.money.ledger import EntryKind, balance
from mailward.domain.replies.reply import Reply, is_own_id
from mailward.domain.replies.reply_states import UNSENT, overtake
from mailward.domain.shared.jobs import JobKind, fair_priority
from mailward.domain.usecases.shared.core import Work
from mailward.domain.usecases.workflows.starts import WorkflowStarts
from mailward.ports.store import OneOf, Transaction, by_key


@define
class Dispatcher:
    """Loaded once for any number of mails, and kept current as it goes."""

    tallies: dict[UUID, Tally]
    workflows: WorkflowStarts
    _polling_agents: set[UUID]
    _sessions: dict[UUID, ThreadSession]
    _fresh_drafts: list[Reply]
    # Mail whose reply would go by itself once a limit opens or points come.
    _replies_waiting: list[InboundEmail]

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
        stopped = OneOf((Reason.REPLY_LIMIT, Reason.INSUFFICIENT_CREDIT))
        waiting = tx.find(
            InboundEmail, thread_key=OneOf(thread_keys), status=Status.DISPATCHED, reason=stopped
        )
        sessions = tx.find(ThreadSession, thread_key=OneOf(thread_keys))
        drafts = tx.find(Reply, thread_key=OneOf(thread_keys), state=OneOf(UNSENT), stale=False)
        workflows = await WorkflowStarts.load(tx, works)
        tallies = {inbox.id: Tally(inbox.id, inbox.owner_id) for inbox in inboxes} | by_key(await stored)
        return cls(
            tallies,
            workflows,
            set(await polling),
            by_key(await sessions),
            await drafts,
            await waiting,
        )

    def dispatch(
        self, work: Work, inbox: Inbox, mail: InboundEmail, attachments: Sequence[Attachment]
    ) -> InboundEmail:
        work.debit(mail.id, EntryKind.INBOUND, work.limits.inbound_price)
        self.ensure_session(work, inbox, mail.thread_key)
        anchor_id = add_anchor(work, mail)
        if not (mail.automatic or mail.answered):
            self._overtake(work, mail.thread_key)
        mail = evolve(
            mail,
            dispatch_seq=self.next_place(inbox),
            message_id=anchor_id,
            runtime_message_id=anchor_id,
        )
        if mail.answered:  # by a person, while it was held
            return mail_states.dispatch(mail, Reason.ANSWERED_BY_PERSON)
        if mail.encrypted and not mail.automatic:
            return mail_states.dispatch(mail, Reason.ENCRYPTED)
        return mail_states.dispatch(mail, self.route(work, inbox, mail, attachments))

    def route(
        self, work: Work, inbox: Inbox, mail: InboundEmail, attachments: Sequence[Attachment]
    ) -> Reason:
        """Starts the mail on the inbox's receive path, and gives the reason that it shows there."""
        session, polls = self._sessions.get(mail.thread_key), inbox.agent_id in self._polling_agents
        reason = reason_on_hand_over(session, agent_polls=polls, automatic=mail.automatic is not None)
        if inbox.delivery_mode is DeliveryMode.WORKFLOW:
            started = self.workflows.deliver(work, inbox, mail, [each.name for each in attachments])
            # Its other steps still run, and its agent step waits for the thread to be handed back.
            return reason if reason is Reason.TAKEN_OVER else started
        if reason is Reason.QUEUED:
            tally = self.tallies[inbox.id]
            work.enqueue(JobKind.WAKE, mail.thread_key, priority=fair_priority(tally.queued))
            self.tallies[inbox.id] = evolve(tally, queued=tally.queued + 1)
        return reason

    def _overtake(self, work: Work, thread_key: UUID) -> None:
        """The thread's unsent replies were written without this mail."""
        work.tx.save(*(overtake(each) for each in self._fresh_drafts if each.thread_key == thread_key))
        for earlier in self._replies_waiting:
            if earlier.thread_key == thread_key:
                work.save_mail(set_state(earlier, Reason.REPLY_OVERTAKEN))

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


def admission_facts(
    work: Work, inbox: Inbox, mail: InboundEmail, *, readable: bool = True, before_restore: bool = False
) -> admission.Facts:
    domain = work.core.domain
    own_addresses = (mail.recipient, inbox.address(domain))
    # Mail that names a forwarder without proof is held for that, and not for the forwarder's own marks.
    named = inbox.forwarders
    claimed = forwarded(mail, named, released=True) if named else mail
    return admission.Facts(
        readable=readable,
        from_itself=without_tag(claimed.sender) in own_addresses or is_own_id(mail.header_id, domain),
        automatic=claimed.automatic is not None,
        authenticated=bool(taken_from(mail)) if taken_from(claimed) else mail.authenticated,
        sender=mail.sender,
        matched_pattern=mail.matched_pattern,
        paused=inbox.paused,
        affordable=balance(work.owner) >= work.limits.inbound_price,
        before_restore=before_restore,
        forwarder_alone=bool(named and kind_of(named, mail.sender)),
        about_alert=mail.reason is Reason.ALERT,
    )
