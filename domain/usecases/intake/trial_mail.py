"""A test mail from the owner to their own inbox, which needs no DNS and no mail client."""

from email.message import EmailMessage
from email.policy import SMTPUTF8
from email.utils import format_datetime
from uuid import UUID

from mailward.domain.accounts.identities import OwnerCaller
from mailward.domain.inboxes.reasons import Reason
from mailward.domain.mail import Delivery, SourceVerdict
from mailward.domain.shared.text import one_line
from mailward.domain.usecases.accounts.owners import get_owner
from mailward.domain.usecases.intake import triage
from mailward.domain.usecases.intake.receiving import Intake
from mailward.domain.usecases.shared.core import Core, found, inbox_of


async def send_test_mail(
    core: Core, intake: Intake, caller: OwnerCaller, agent_id: UUID, subject: str, text: str
) -> UUID:
    """The sender is always the owner's own address, so this cannot aim a reply at anybody else."""
    sender = (await get_owner(core, caller.owner_id)).email
    async with core.store.read() as reader:
        address = (await inbox_of(reader, caller.owner_id, agent_id)).address(core.domain)
    message = EmailMessage(SMTPUTF8)
    message["From"], message["To"], message["Subject"] = sender, address, one_line(subject, 200)
    message["Date"] = format_datetime(core.clock.now())
    message["Message-ID"] = f"<test.{core.clock.new_id().hex}@{core.domain}>"
    message.set_content(text)
    # The owner's credential is the proof of who sent it.
    delivery = Delivery(
        "test", message.as_bytes(), (address,), sender, verdict=SourceVerdict(dmarc_pass=True)
    )
    mail = found(next(iter(await intake.deliver(delivery)), None), "inbox")
    if mail.reason is Reason.NOT_ALLOWLISTED:
        await triage.release(core, caller, agent_id, mail.id, allow_sender=False)
    return mail.id
