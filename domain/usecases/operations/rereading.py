"""Mail that an earlier release stored is read again from its original, which never changes."""

from contextlib import suppress
from uuid import UUID

from attrs import evolve

from mailward.domain.errors import Refusal
from mailward.domain.inboxes.inbound import InboundEmail, MailContent, Status, read_again
from mailward.domain.mail import ParsedMail, UnreadableMail
from mailward.domain.usecases.shared.core import Core, found
from mailward.ports.mail import MailReader
from mailward.ports.store import ordered_by

# Few, since a text can be very long.
_BATCH = ordered_by(MailContent, "mail_id", limit=10)


async def reread_outdated(core: Core, reader: MailReader) -> None:
    while True:
        async with core.store.read() as store:
            mail_ids = [each.mail_id for each in await store.find(MailContent, _BATCH, outdated=True)]
        if not mail_ids:
            return
        for mail_id in mail_ids:
            with suppress(Refusal):  # the mail or its owner may be gone by now
                await _reread(core, reader, mail_id)


async def _reread(core: Core, reader: MailReader, mail_id: UUID) -> None:
    async with core.store.read() as store:
        mail, raw = found(await store.get(InboundEmail, mail_id), "mail"), await store.raw_mail(mail_id)
    parsed: ParsedMail | None = None
    if raw and mail.status is not Status.FAILED:
        with suppress(UnreadableMail):
            parsed = await reader.parse(raw, None)
    async with core.locked(mail.owner_id) as work:
        stored = work.tx.get(MailContent, mail_id)
        mail = found(await work.tx.get(InboundEmail, mail_id), "mail")
        content = evolve(found(await stored, "mail"), outdated=False)
        newer, content = read_again(mail, content, parsed) if parsed else (mail, content)
        work.tx.save(content)
        if newer != mail:
            work.tx.save(newer)
