"""Mail for the postmaster is taken with no set-up."""

import asyncio

from mailward.domain.accounts.identities import OwnerCaller
from mailward.domain.inboxes.inbound import Status
from mailward.domain.inboxes.inbox import Inbox
from mailward.domain.inboxes.reasons import Reason
from mailward.domain.usecases.accounts import owners
from tests.support.mails import CUSTOMER, compose
from tests.support.world import DOMAIN

POSTMASTER = f"postmaster@{DOMAIN}"


async def operator(world):
    issued = await owners.add_owner(world.core, "operator@example.com", 100, operator=True)
    return OwnerCaller(issued.credential.owner_id, "test")


def write(world, *recipients):
    return world.deliver(compose(POSTMASTER, CUSTOMER), *recipients)


async def test_it_is_held_in_the_operators_inbox_until_an_alias_takes_it(world):
    caller = await operator(world)
    other = await world.desk()
    desk = await world.desk(owner=caller, allowlist=("*",))
    for spelling in ("Postmaster", POSTMASTER.upper()):
        assert await world.services.intake.hosts(spelling)
        [mail] = await write(world, spelling)
        assert (mail.inbox_id, mail.status, mail.reason) == (
            desk.inbox.id,
            Status.QUARANTINED,
            Reason.POSTMASTER,
        )
    assert not await world.services.intake.hosts("postmaster@other.example")

    [copied] = await write(world, POSTMASTER, desk.address)
    assert copied.status is Status.DISPATCHED

    await world.services.addresses.add_alias(caller, other.agent.id, "postmaster")
    [mail] = await write(world, POSTMASTER)
    assert (mail.inbox_id, mail.status) == (other.inbox.id, Status.DISPATCHED)


async def test_an_operator_with_no_inbox_gets_one_with_the_first_such_mail(world):
    caller = await operator(world)
    await world.desk()
    assert await world.services.intake.hosts(POSTMASTER)
    assert await world.all(Inbox, owner_id=caller.owner_id) == []
    mails = await asyncio.gather(*(write(world, POSTMASTER) for _ in range(3)))
    [inbox] = await world.all(Inbox, owner_id=caller.owner_id)
    assert {mail.inbox_id for [mail] in mails} == {inbox.id}
