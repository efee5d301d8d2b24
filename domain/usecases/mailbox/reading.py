"""One mail or one thread, as its owner reads it."""

from collections.abc import Sequence
from uuid import UUID

from attrs import evolve, frozen

from mailward.domain.accounts.people import Person
from mailward.domain.agents.conversations import ThreadSession
from mailward.domain.errors import conflict, not_found
from mailward.domain.inboxes.inbound import InboundEmail, MailContent, Status
from mailward.domain.inboxes.inbox import Alias, Inbox
from mailward.domain.mail import Attachment, UnreadableMail
from mailward.domain.replies.reply import Reply, Suppression, suppression_id
from mailward.domain.usecases.shared.core import Core, found, inbox_of
from mailward.domain.usecases.shared.paging import Page, PageRequest, newest_page
from mailward.domain.usecases.shared.people import assignee_of
from mailward.domain.workflows.workflow import WorkflowRun
from mailward.ports.mail import MailReader
from mailward.ports.store import OneOf, StoreReader, by_key, newest, place_in_time, until, where

# A page of a thread ends with the mail that takes its text past this.
_PAGE_CHARACTERS = 2_000_000
_HELD_ANSWERS = 3


@frozen
class WholeMail:
    mail: InboundEmail
    content: MailContent
    replies: tuple[Reply, ...]
    inbox_paused: bool
    sender_suppressed: bool = False
    # In a thread: the address that it came to, unless that has been retired since.
    inbox_address: str = ""
    workflow_runs: tuple[WorkflowRun, ...] = ()


@frozen
class WholeThread:
    session: ThreadSession | None
    page: Page[WholeMail]
    # Its assignee, while it is taken over.
    holder: Person | None
    # The newest held mails that read as answers to it.
    held_answers: list[InboundEmail]


@frozen
class Reading:
    core: Core
    reader: MailReader

    async def mail(self, owner_id: UUID, agent_id: UUID, mail_id: UUID) -> WholeMail:
        async with self.core.store.read() as store:
            inbox, mail = await _owned(store, owner_id, agent_id, mail_id)
            return found(next(iter(await _whole(store, inbox, [mail])), None), "mail")

    async def thread_key_of(self, owner_id: UUID, agent_id: UUID, mail_id: UUID) -> UUID:
        async with self.core.store.read() as store:
            _, mail = await _owned(store, owner_id, agent_id, mail_id)
            return mail.thread_key

    async def thread(
        self, owner_id: UUID, agent_id: UUID, thread_key: UUID, request: PageRequest
    ) -> WholeThread:
        """Its newest mails, in the order they came. The cursor leads to older ones."""
        async with self.core.store.read() as store:
            inbox = await inbox_of(store, owner_id, agent_id)
            asked = store.first(ThreadSession, thread_key=thread_key, inbox_id=inbox.id)
            held = store.find(
                InboundEmail, newest(_HELD_ANSWERS), cited_thread_key=thread_key, status=Status.QUARANTINED
            )
            aliases = store.find(Alias, inbox_id=inbox.id)
            mails = where(InboundEmail, thread_key=thread_key, inbox_id=inbox.id)
            page = await newest_page(store, mails, request)
            if not page.items:
                raise not_found("thread")
            whole, taken = await _as_many_as_fit(store, inbox, page.items)
            if taken < len(page.items):
                seen = mails.also(created_at=until(page.items[0].created_at))
                page = await newest_page(store, seen, evolve(request, limit=taken), asked=mails.conditions)
            current, own = by_key(await aliases), inbox.address(self.core.domain)
            whole = tuple(
                evolve(each, inbox_address=each.mail.recipient if each.mail.recipient in current else own)
                for each in reversed(whole)
            )
            session = await asked
            holder = (
                await assignee_of(store, owner_id, thread_key) if session and session.taken_over else None
            )
            return WholeThread(session, Page(whole, page.next_cursor), holder, await held)

    async def raw(self, owner_id: UUID, agent_id: UUID, mail_id: UUID) -> bytes:
        async with self.core.store.read() as store:
            await _owned(store, owner_id, agent_id, mail_id)
            return found(await store.raw_mail(mail_id), "mail")

    async def attachment(
        self, owner_id: UUID, agent_id: UUID, mail_id: UUID, attachment_id: str
    ) -> tuple[Attachment, bytes]:
        listed = (await self.mail(owner_id, agent_id, mail_id)).content.attachments
        attachment = found(next((each for each in listed if each.id == attachment_id), None), "attachment")
        raw = await self.raw(owner_id, agent_id, mail_id)
        try:
            return attachment, found(await self.reader.attachment(raw, attachment_id), "attachment")
        except UnreadableMail as error:
            raise conflict(f"The attachment cannot be decoded: {error}") from error

    async def html(self, owner_id: UUID, agent_id: UUID, mail_id: UUID, *, remote_images: bool) -> str:
        raw = await self.raw(owner_id, agent_id, mail_id)
        try:
            return found(await self.reader.safe_html(raw, remote_images=remote_images), "HTML body")
        except UnreadableMail as error:
            raise conflict(f"The HTML body cannot be shown: {error}") from error


async def _owned(
    store: StoreReader, owner_id: UUID, agent_id: UUID, mail_id: UUID
) -> tuple[Inbox, InboundEmail]:
    asked = store.get(InboundEmail, mail_id)
    inbox, mail = await inbox_of(store, owner_id, agent_id), await asked
    return inbox, found(mail if mail and mail.inbox_id == inbox.id else None, "mail")


async def _as_many_as_fit(
    store: StoreReader, inbox: Inbox, mails: Sequence[InboundEmail]
) -> tuple[tuple[WholeMail, ...], int]:
    if sum(mail.size for mail in mails) <= _PAGE_CHARACTERS:
        return await _whole(store, inbox, mails), len(mails)
    whole: tuple[WholeMail, ...] = ()
    for taken, mail in enumerate(mails):
        if sum(len(each.content.text) for each in whole) > _PAGE_CHARACTERS:
            return whole, taken
        whole += await _whole(store, inbox, [mail])
    return whole, len(mails)


async def _whole(store: StoreReader, inbox: Inbox, mails: Sequence[InboundEmail]) -> tuple[WholeMail, ...]:
    ids = OneOf([mail.id for mail in mails])
    asked, asked_flows = store.find(Reply, inbound_id=ids), store.find(WorkflowRun, inbound_id=ids)
    keys = OneOf({suppression_id(mail.owner_id, mail.sender) for mail in mails})
    suppressions = store.find(Suppression, id=keys)
    contents = by_key(await store.find(MailContent, mail_id=ids))
    replies = sorted(await asked, key=place_in_time)
    flows = sorted(await asked_flows, key=place_in_time)
    suppressed = {each.address for each in await suppressions}
    return tuple(
        WholeMail(
            mail,
            contents[mail.id],
            tuple(reply for reply in replies if reply.inbound_id == mail.id),
            inbox.paused,
            mail.sender in suppressed,
            workflow_runs=tuple(flow for flow in flows if flow.inbound_id == mail.id),
        )
        for mail in mails
        if mail.id in contents
    )


async def blocked_replies(core: Core, replies: Sequence[Reply]) -> set[UUID]:
    """Those that cannot leave now, because their inbox is paused or their recipient suppressed."""
    keys = {reply.id: suppression_id(reply.owner_id, reply.recipient) for reply in replies}
    async with core.store.read() as store:
        asked = store.ids(Suppression, "id", id=OneOf({*keys.values()}))
        paused = await store.ids(Inbox, "id", id=OneOf({reply.inbox_id for reply in replies}), paused=True)
        suppressed = await asked
    return {reply.id for reply in replies if reply.inbox_id in paused or keys[reply.id] in suppressed}
