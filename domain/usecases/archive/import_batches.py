"""Storing one batch of imported mail, with its threads and the answers that it got."""

from collections.abc import Collection, Mapping, Sequence
from uuid import UUID

from attrs import define, evolve, field

from mailward.domain.agents.conversations import Conversation, EventOrigin, Message, Subtype, ThreadSession
from mailward.domain.archive import history
from mailward.domain.archive.history import Archived, Chains, Name, Skipped
from mailward.domain.inboxes import mail_states, quarantine, threads
from mailward.domain.inboxes.inbound import Arrival, InboundEmail, Status, content_of, new_mail
from mailward.domain.inboxes.inbox import Inbox, Tally
from mailward.domain.inboxes.reasons import Reason
from mailward.domain.inboxes.threads import ThreadLink
from mailward.domain.replies.reply import Reply
from mailward.domain.shared.windows import DAY
from mailward.domain.usecases.replies.person_answers import close_answered
from mailward.domain.usecases.runs.scope import thread_until
from mailward.domain.usecases.shared.core import Work, found
from mailward.ports.store import OneOf, by_key, place_in_time

ReadMail = tuple[Archived, Arrival]


@define
class Summary:
    imported: int = 0
    replies: int = 0
    already_there: int = 0
    # Kept, with their originals, as failed mail.
    failed: int = 0
    # Held when they were exported, and so held again.
    held: int = 0
    answered_nothing: int = 0
    drafts: int = 0
    spam_and_trash: int = 0
    # Older than the operator's retention limit allows.
    past_retention: int = 0
    skipped: list[Skipped] = field(factory=list)


@define
class _Links:
    """The stored thread links that a batch could use, and those that it adds."""

    _work: Work
    _inbox_id: UUID
    known: dict[UUID, UUID]

    @classmethod
    async def load(cls, work: Work, inbox: Inbox, names: Collection[Name]) -> "_Links":
        ids = {link for sender, name in names for link in threads.link_ids(inbox.id, sender, [name])}
        stored = await work.tx.find(ThreadLink, id=OneOf(ids))
        return cls(work, inbox.id, {link.id: link.thread_key for link in stored})

    def thread_of(self, sender: str, chain: Sequence[str]) -> UUID | None:
        return threads.joined_thread(threads.link_ids(self._inbox_id, sender, chain), self.known)

    def add(self, mail: InboundEmail, chain: Sequence[str]) -> None:
        for link in threads.link_ids(self._inbox_id, mail.sender, chain):
            if link not in self.known:
                self.known[link] = mail.thread_key
                self._work.tx.add(ThreadLink(link, self._inbox_id, mail.thread_key))


@define
class BatchImporter:
    _ours: Collection[str]
    _summary: Summary
    _chains: Chains
    _routes: Mapping[Name, str]
    _threads: dict[Name, UUID] = field(factory=dict)
    # From a mail's id in our own export to its id here.
    _renamed: dict[UUID, UUID] = field(factory=dict)

    async def take_received(self, work: Work, inbox: Inbox, batch: list[ReadMail]) -> None:
        tx = work.tx
        keys = [history.import_key(inbox.id, entry, arrival) for entry, arrival in batch]
        headings = [entry.heading for entry, _ in batch]
        asked_tally = tx.get(Tally, inbox.id)
        earlier = tx.find(InboundEmail, delivery_key=OneOf(keys))
        exported = tx.find(InboundEmail, id=OneOf([entry.mark.mail_id for entry, _ in batch if entry.mark]))
        links = await _Links.load(work, inbox, [(h.sender, name) for h in headings for name in h.chain])
        live = await tx.find(
            InboundEmail,
            thread_key=OneOf(set(links.known.values())),
            header_id=OneOf({each.header_id for each in headings if each.header_id}),
            authenticated=True,
        )
        stored = {mail.delivery_key: mail for mail in await earlier}
        from_here = by_key([mail for mail in await exported if mail.inbox_id == inbox.id])
        came_live = {_likeness(mail): mail for mail in live}
        tally = await asked_tally or Tally(inbox.id, inbox.owner_id)
        legacy_id = await _legacy_conversation(work, inbox)
        for (entry, arrival), key in zip(batch, keys, strict=True):
            mail = self._as_mail(work, inbox, entry, arrival, key, links)
            exported_copy = from_here.get(entry.mark.mail_id) if entry.mark else None
            # A mail that 0.1 stored has its inline pictures counted too.
            with_pictures = evolve(mail, attachment_count=len(arrival.parsed.attachments))
            live_copy = came_live.get(_likeness(mail)) or came_live.get(_likeness(with_pictures))
            if copy := stored.get(key) or exported_copy or live_copy:
                self._summary.already_there += 1
                self._remember(entry, copy)
                continue
            if mail.status is Status.DISPATCHED:
                mail = _with_entry(work, mail, legacy_id)
                links.add(mail, entry.heading.chain)
            elif fuller := quarantine.holding(tally, mail, work.limits):
                tally = fuller
            else:
                self._summary.skipped.append(Skipped(entry.place, "The quarantine has no room for it."))
                continue
            tx.add(mail, content_of(arrival, mail.id, mail.recipient))
            tx.add_raw_mail(mail.id, arrival.delivery.raw)
            stored[key] = mail
            self._remember(entry, mail)
            self._count(work, mail)

    async def take_sent(self, work: Work, inbox: Inbox, batch: list[ReadMail]) -> None:
        if unread := [(entry, arrival) for entry, arrival in batch if arrival.unreadable_because]:
            await self.take_received(work, inbox, unread)
        batch = [(entry, arrival) for entry, arrival in batch if not arrival.unreadable_because]
        cited = [history.cited(entry.heading, self._routes) for entry, _ in batch]
        names = {
            (sender, header_id)
            for (entry, _), each in zip(batch, cited, strict=True)
            for sender in {sender for sender, _ in each}
            for header_id in entry.heading.chain
        }
        links = await _Links.load(work, inbox, names)
        marked_ids = [self._renamed.get(entry.mark.mail_id) if entry.mark else None for entry, _ in batch]
        marked = work.tx.find(InboundEmail, id=OneOf(list(filter(None, marked_ids))))
        parents = await work.tx.find(
            InboundEmail,
            thread_key=OneOf(set(links.known.values())),
            header_id=OneOf({header_id for _, header_id in names}),
            status=Status.DISPATCHED,
        )
        parents.sort(key=place_in_time, reverse=True)
        by_name = {(mail.sender, mail.header_id): mail for mail in parents}
        by_id = by_key([*parents, *await marked])
        replies = await work.tx.find(Reply, inbound_id=OneOf(by_id))
        seen = {(reply.inbound_id, reply.header_id) for reply in replies}
        for (entry, arrival), marked_id, candidates in zip(batch, marked_ids, cited, strict=True):
            mail = by_id.get(marked_id) or next(filter(None, map(by_name.get, candidates)), None)
            if mail is None:
                self._summary.answered_nothing += 1
                continue
            reply = history.past_reply(entry, arrival, mail, work.new_id(), work.now)
            if (mail.id, reply.header_id) in seen:
                self._summary.already_there += 1
                continue
            seen.add((mail.id, reply.header_id))
            work.tx.add(reply)
            if (mail.sender, reply.header_id) in names:
                links.add(mail, entry.heading.chain)
            if mail.reason is Reason.IMPORTED:
                work.tx.save(mail_states.set_answered(mail, True))
            else:
                await _close_live(work, mail, reply)
            self._summary.replies += 1

    def _as_mail(
        self, work: Work, inbox: Inbox, entry: Archived, arrival: Arrival, key: UUID, links: _Links
    ) -> InboundEmail:
        heading, chain = entry.heading, self._chains.of(entry)
        linked = None if entry.mark else links.thread_of(heading.sender, heading.chain)
        address = inbox.address(work.core.domain)
        mail = new_mail(
            arrival,
            mail_id=work.new_id(),
            owner_id=inbox.owner_id,
            inbox_id=inbox.id,
            thread_key=(self._threads.get(chain) if chain else None) or linked or work.new_id(),
            key=key,
            recipient=next((each for each in heading.recipients if each in self._ours), address),
            now=history.dated(entry, arrival.parsed, work.now),
        )
        mail = evolve(mail, imported=True)
        if arrival.unreadable_because:
            # Dated now, or the age limit on held mail would delete it before anybody saw it.
            failed = evolve(mail, created_at=work.now, thread_key=work.new_id())
            return mail_states.hold(failed, Reason.UNREADABLE, arrival.unreadable_because)
        if entry.mark and entry.mark.is_held:
            held = mail_states.hold(mail, entry.mark.reason or Reason.UNAUTHENTICATED)
            return mail_states.discard(held, work.now) if entry.mark.status is Status.DISCARDED else held
        return mail_states.dispatch(evolve(mail, read_at=work.now), Reason.IMPORTED)

    def _remember(self, entry: Archived, mail: InboundEmail) -> None:
        if (chain := self._chains.of(entry)) and mail.sender:
            self._threads.setdefault(chain, mail.thread_key)
        if entry.mark:
            self._renamed[entry.mark.mail_id] = mail.id

    def _count(self, work: Work, mail: InboundEmail) -> None:
        if mail.status is Status.DISPATCHED:
            self._summary.imported += 1
        elif mail.status is Status.FAILED:
            self._summary.failed += 1
        else:
            self._summary.held += 1
        days = work.limits.retention_days
        if days and mail.created_at < work.now - days * DAY:
            self._summary.past_retention += 1


async def _close_live(work: Work, mail: InboundEmail, reply: Reply) -> None:
    """The mail came here by itself, so the agent may be about to answer it too."""
    session = work.tx.get(ThreadSession, mail.thread_key)
    await close_answered(work, await session, reply, await work.tx.find(thread_until(mail)))


def _likeness(mail: InboundEmail) -> tuple[object, ...]:
    """Enough to know a saved copy of a mail that also came here by itself."""
    return mail.sender, mail.header_id, mail.subject, mail.preview, mail.attachment_count


async def _legacy_conversation(work: Work, inbox: Inbox) -> UUID:
    """Hidden, and read up to now, so that history never shows as something new."""
    if inbox.conversation_id:
        conversation = found(await work.tx.get(Conversation, inbox.conversation_id), "conversation")
        work.tx.save(evolve(conversation, read_at=work.now))
    else:
        conversation = Conversation(
            id=work.new_id(),
            owner_id=inbox.owner_id,
            agent_id=inbox.agent_id,
            subtype=Subtype.EMAIL_LEGACY,
            created_at=work.now,
            hidden=True,
            read_at=work.now,
        )
        work.tx.save(conversation, evolve(inbox, conversation_id=conversation.id))
    return conversation.id


def _with_entry(work: Work, mail: InboundEmail, legacy_id: UUID) -> InboundEmail:
    entry = Message(
        work.new_id(),
        mail.owner_id,
        legacy_id,
        mail.created_at,
        EventOrigin.INBOUND_EMAIL,
        inbound_id=mail.id,
    )
    work.tx.add(entry)
    return evolve(mail, message_id=entry.id)
