"""One mail arrives once, however many sources bring it, and no forged copy takes its place."""

import asyncio
from itertools import permutations

import pytest
from attrs import evolve

from mailward.adapters.mail.reading.parsing import parse
from mailward.domain.inboxes.inbound import InboundEmail, Status, digest
from mailward.domain.inboxes.reasons import Reason
from mailward.domain.mail import Delivery
from tests.support.agents import release
from tests.support.mails import CUSTOMER, compose
from tests.support.money import balance

SOURCES = {"smtp": None, "imap": "a-hash", "resend": "an-id"}


async def through(world, desk, raw, source, provider_id=None, *, proved=True, **more):
    raw = f"Received: by {source}.example\r\n".encode() + raw
    (world.sender_check.unproved.discard if proved else world.sender_check.unproved.add)(raw)
    delivery = Delivery(source, raw, (desk.address,), CUSTOMER, None, provider_id or SOURCES[source], **more)
    (mail,) = await world.services.intake.deliver(delivery)
    return mail


async def statuses(world):
    return [mail.status for mail in await world.all(InboundEmail)]


@pytest.mark.parametrize(("first", "second"), list(permutations(SOURCES, 2)))
async def test_a_mail_through_two_sources_is_answered_once(world, first, second):
    desk = await world.desk()
    raw = compose(desk.address)
    for source in (first, second, first, second):
        await through(world, desk, raw, source)
        await world.run_jobs()

    assert (await statuses(world), len(world.transport.sent)) == ([Status.DISPATCHED], 1)


@pytest.mark.parametrize("unproved", [None, *SOURCES])
async def test_copies_that_come_at_once_are_one_mail(world, unproved):
    desk = await world.desk()
    raw, points = compose(desk.address), await balance(world, desk)
    await asyncio.gather(*(through(world, desk, raw, each, proved=each != unproved) for each in SOURCES))

    assert [each for each in await statuses(world) if each is not Status.DISCARDED] == [Status.DISPATCHED]
    assert await balance(world, desk) == points - 1


async def test_a_copy_that_lost_its_proof_on_the_way_is_a_repeat(world):
    desk = await world.desk()
    raw = compose(desk.address)
    real = await through(world, desk, raw, "imap")

    assert (await through(world, desk, raw, "smtp", proved=False)).id == real.id


async def test_a_proved_copy_takes_the_place_of_a_held_one(world):
    desk = await world.desk()
    raw = compose(desk.address)
    for source in ("smtp", "imap", "smtp"):
        await through(world, desk, raw, source, proved=source == "imap")

    copy, real = await world.all(InboundEmail)
    assert (copy.status, real.status, real.authenticated) == (Status.DISCARDED, Status.DISPATCHED, True)
    assert "took its place" in copy.reason_detail


async def test_a_released_copy_is_not_answered_again_when_the_proof_comes(world):
    desk = await world.desk()
    raw = compose(desk.address)
    held = await through(world, desk, raw, "smtp", proved=False)
    await release(world, desk, held)

    assert (await through(world, desk, raw, "imap")).id == held.id


@pytest.mark.parametrize(
    ("added", "proved"),
    [(b"Auto-Submitted: auto-replied\r\n", True), (b"List-Post: <mailto:group@theirs.example>\r\n", False)],
)
async def test_a_copy_with_added_headers_does_not_displace_the_real_mail(world, added, proved):
    desk = await world.desk()
    raw = compose(desk.address)
    world.sender_check.forged.update([] if proved else ["example.com"])
    copy = await through(world, desk, added + raw, "resend")
    world.sender_check.forged.clear()
    real = await through(world, desk, raw, "imap")

    assert (copy.status, real.reason) == (Status.QUARANTINED, Reason.QUEUED)


async def test_a_providers_id_knows_a_replay_after_any_time_and_under_any_verdict(world):
    desk = await world.desk()
    raw = compose(desk.address, Message_ID=None)
    first = await through(world, desk, raw, "resend", "one")
    world.advance(days=2)
    asked_again = await through(world, desk, raw, "resend", "two")
    world.advance(days=2)
    replays = [await through(world, desk, raw, "resend", name, proved=False) for name in ("one", "two")]

    assert first.id != asked_again.id
    assert [each.id for each in replays] == [first.id, asked_again.id]


async def test_mail_whose_body_stayed_behind_is_not_known_by_its_headers(world):
    desk = await world.desk()
    head = compose(desk.address, text="")
    for name in ("one", "one", "two"):
        await through(world, desk, head, "imap", name, left_behind="It is too large.")

    assert await statuses(world) == [Status.FAILED] * 2


@pytest.mark.parametrize("source", SOURCES)
async def test_the_keys_of_the_first_release_still_catch_a_replay(world, source):
    desk = await world.desk()
    raw = compose(desk.address, **({"Message_ID": None} if SOURCES[source] else {}))
    mail = await through(world, desk, raw, source)
    by_content = (CUSTOMER, "proved", parse(raw, CUSTOMER).first_schema_digest.hex())
    key = digest(desk.inbox.id.hex, *((source, SOURCES[source]) if SOURCES[source] else by_content))
    async with world.core.locked(desk.owner.owner_id) as work:
        work.tx.save(evolve(mail, delivery_key=key, provider_key=None))
    world.advance(days=2)

    assert (await through(world, desk, raw, source)).id == mail.id


def written(desk, subject="My order", date="1 Mar 2024 10:00:00 +0100"):
    return compose(desk.address, subject=subject, Message_ID="<one@example.com>", Date=date)


@pytest.mark.parametrize("at_once", [False, True])
async def test_a_copy_that_a_server_changed_is_held_until_it_is_released(world, at_once):
    desk = await world.desk()
    copies = [
        through(world, desk, written(desk), "smtp"),
        through(world, desk, written(desk, "[EXT] My order"), "imap"),
    ]
    mails = await asyncio.gather(*copies) if at_once else [await each for each in copies]
    await world.run_jobs()
    (held,) = (mail for mail in mails if mail.status is Status.QUARANTINED)
    assert (held.reason, len(world.transport.sent)) == (Reason.SECOND_COPY, 1)

    await release(world, desk, held)
    await world.run_jobs()
    assert len(world.transport.sent) == 2


async def test_so_is_a_changed_copy_from_a_second_mailbox(world):
    desk, now = await world.desk(), world.clock.now()
    for subject in ("My order", "[EXT] My order"):
        mail = await through(world, desk, written(desk, subject), "imap", subject, arrived_at=now)

    assert mail.reason is Reason.SECOND_COPY


async def test_a_reused_id_or_a_forgery_makes_no_mail_a_second_copy(world):
    desk = await world.desk()
    await through(world, desk, written(desk, "Forged"), "resend", proved=False)
    mails = [
        await through(world, desk, written(desk), "smtp"),
        await through(world, desk, written(desk, "Another question"), "smtp"),
        await through(world, desk, written(desk, "A third", "2 Mar 2024 10:00:00 +0100"), "imap"),
    ]

    assert [mail.status for mail in mails] == [Status.DISPATCHED] * 3
