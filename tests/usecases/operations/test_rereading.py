from attrs import evolve

from mailward.domain.inboxes.inbound import InboundEmail, MailContent
from mailward.domain.usecases.mailbox.mail_lists import MailQuery
from mailward.domain.usecases.operations.rereading import reread_outdated
from tests.contracts.test_mail_index import indexed
from tests.support.documents import signed
from tests.support.raw_mail import FROM, attached, multipart, plain


async def test_stored_mail_gains_its_words_and_files_and_keeps_its_original(world):
    desk, services = await world.desk("mcp"), world.services
    inner = multipart("mixed", plain("Cancel C-77"), attached("text/plain", "terms.txt", b"x"))
    raw = FROM + attached("application/pkcs7-mime", "smime.p7m", signed(inner))
    (mail,) = await world.deliver(raw, desk.address)
    (content,) = await world.all(MailContent)
    async with services.core.locked(mail.owner_id) as work:
        work.tx.save(evolve(mail, preview="", attachment_count=1))
        work.tx.save(evolve(content, text="", attachments=content.attachments[:1], outdated=True))

    async def found():
        await indexed(world)
        return len((await services.lists.page(mail.owner_id, desk.inbox.agent_id, MailQuery(q="c-77"))).items)

    assert await found() == 0
    for _ in range(2):
        await reread_outdated(services.core, services.mail_reader)

    assert (await world.all(InboundEmail), await world.all(MailContent)) == ([mail], [content])
    assert await found() == 1
    assert await services.reading.raw(mail.owner_id, desk.inbox.agent_id, mail.id) == raw
