"""Bringing an existing mailbox in as history."""

import asyncio
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import pairwise
from uuid import UUID

from attrs import frozen

from mailward.domain.accounts.identities import OwnerCaller
from mailward.domain.archive import history
from mailward.domain.archive.history import Archived, Chains, Skipped
from mailward.domain.inboxes.inbound import Arrival, unreadable
from mailward.domain.inboxes.inbox import Alias, Inbox
from mailward.domain.mail import Delivery, UnreadableMail
from mailward.domain.shared.text import quantity, storable
from mailward.domain.usecases.archive.import_batches import BatchImporter, ReadMail, Summary
from mailward.domain.usecases.shared.core import Core, inbox_of
from mailward.ports.mail import MailReader

# Live mail waits for the owner's lock while a batch is written.
BATCH_MAILS = 100
_BATCH_BYTES = 4 * 1024 * 1024


@frozen
class Archive:
    entries: Sequence[Archived]
    # Raises UnreadableMail.
    load: Callable[[Archived], bytes]
    # Told how many more entries are done.
    advance: Callable[[int], None] = lambda _: None


async def import_mail(
    core: Core,
    reader: MailReader,
    caller: OwnerCaller,
    agent_id: UUID,
    archive: Archive,
    own: Collection[str],
) -> Summary:
    """Each batch commits by itself, and a second run passes over what the first one stored."""
    async with core.store.read() as store:
        inbox = await inbox_of(store, caller.owner_id, agent_id)
        aliases = await store.find(Alias, inbox_id=inbox.id)
    ours = {*own, inbox.address(core.domain), *(alias.address for alias in aliases)}
    mails = [entry for entry in archive.entries if not (entry.is_draft or entry.is_junk)]
    received = [entry for entry in mails if not history.is_sent(entry, ours)]
    sent = [entry for entry in mails if history.is_sent(entry, ours)]
    left_out, drafts = len(archive.entries) - len(mails), sum(entry.is_draft for entry in archive.entries)
    summary = Summary(drafts=drafts, spam_and_trash=left_out - drafts)
    archive.advance(left_out)
    importing = BatchImporter(ours, summary, Chains(received, sent), history.reply_routes(received))
    # Answers go last, when all that they may answer is there.
    for entries, take in ((received, importing.take_received), (sent, importing.take_sent)):
        batches = [*_batches(entries), []]
        reading = asyncio.create_task(_read(reader, archive, batches[0], summary))
        try:
            for batch, following in pairwise(batches):
                read = await reading
                # The next batch is read while the database stores this one.
                reading = asyncio.create_task(_read(reader, archive, following, summary))
                async with core.locked(caller.owner_id) as work:
                    await take(work, await work.owned(Inbox, inbox.id, "inbox"), read)
                    work.announce_counts(inbox.id)
                archive.advance(len(batch))
        finally:
            reading.cancel()
    async with core.locked(caller.owner_id) as work:
        work.audit(
            caller,
            "history.imported",
            inbox.id,
            f"{quantity(summary.imported, 'mail')}, {quantity(summary.replies, 'reply', 'replies')}",
        )
    return summary


def _batches(entries: Sequence[Archived]) -> Iterator[list[Archived]]:
    batch: list[Archived] = []
    size = 0
    for entry in entries:
        batch.append(entry)
        if len(batch) == BATCH_MAILS or (size := size + entry.size) >= _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


async def _read(
    reader: MailReader, archive: Archive, batch: list[Archived], summary: Summary
) -> list[ReadMail]:
    async def examine(entry: Archived, raw: bytes) -> ReadMail:
        delivery = Delivery(history.SOURCE, raw, ())
        try:
            parsed = await reader.parse(raw, None)
        except UnreadableMail as error:
            return entry, unreadable(delivery, storable(str(error)))
        if not (parsed.authors or parsed.subject or parsed.header_id or parsed.to or entry.mark):
            return entry, unreadable(delivery, "It has none of the headers of a mail.")
        return entry, Arrival(delivery, parsed)

    loaded = []
    for entry in batch:
        try:
            loaded.append((entry, archive.load(entry)))
        except UnreadableMail as error:
            summary.skipped.append(Skipped(entry.place, str(error)))
    return await asyncio.gather(*(examine(entry, raw) for entry, raw in loaded))
