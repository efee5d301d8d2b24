"""People who step into a thread."""

from email.utils import format_datetime
from urllib.parse import unquote, urlsplit

from mailward.domain.accounts.identities import Owner
from mailward.domain.mail import Delivery
from mailward.domain.usecases.shared.paging import PageRequest
from mailward.entrypoints.views.threads import shown_thread
from tests.support.mails import CUSTOMER, compose
from tests.support.money import in_turn
from tests.support.world import calls

ANSWER = "I have refunded it."


def step(action, world, desk, mail):
    return action(world.core, desk.owner, desk.agent.id, mail.thread_key)


def shown(world, desk, mail):
    return shown_thread(world.services.reading, desk.owner, desk.agent.id, mail.thread_key, PageRequest())


async def escalated(world, desk, note=""):
    mail = await world.receive(desk)
    in_turn(world, calls("arinova_email_escalate", inboundId=mail.id, reason="A refund.", note=note))
    await world.run_jobs()
    return mail


async def owners_address(world, desk):
    return (await world.get(Owner, desk.owner.owner_id)).email


def fields_of(link):
    """What a mail program makes of a mailto: link."""
    parts = urlsplit(link)
    pairs = (each.split("=") for each in parts.query.split("&"))
    return {"to": unquote(parts.path), **{name.lower(): unquote(value) for name, value in pairs}}


async def answer(world, desk, mail=None, *, sender=None, to=CUSTOMER, **parts):
    """The bytes of a person's answer, written a minute on. It cites `mail` as a press of Reply does."""
    world.advance(minutes=1)
    cites = {"In_Reply_To": mail.header_id, "subject": f"Re: {mail.subject}"} if mail else {}
    usual = {"text": ANSWER, "Date": format_datetime(world.clock.now())}
    return compose(to, sender or await owners_address(world, desk), **usual | cites | parts)


async def by_bcc(world, desk, raw):
    (mail,) = await world.deliver(raw, desk.address)
    await world.run_jobs()
    return mail


async def in_sent(world, desk, raw, filed_at=None):
    delivery = Delivery("imap", raw, (desk.address,), arrived_at=filed_at or world.clock.now())
    await world.services.intake.take_sent(delivery)


def answer_through(link, product, desk):
    """As a mail program that keeps only the link's recipients and subject."""
    fields, me = fields_of(link), desk.api.ok("GET", "/api/me")["email"]
    product.send_raw(compose(fields["to"], me, fields["subject"], ANSWER), fields["bcc"], me)
    return me
