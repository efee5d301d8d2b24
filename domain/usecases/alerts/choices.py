"""Where a person's alerts go, how often, and how they have fared."""

from uuid import UUID

from attrs import evolve, frozen

from mailward.domain.accounts.identities import Owner, OwnerCaller
from mailward.domain.accounts.people import Member, Role
from mailward.domain.addresses.spelling import normal_address
from mailward.domain.alerts.recipients import Frequency, Recipient
from mailward.domain.errors import conflict, invalid
from mailward.domain.shared.edits import Seen, require_seen
from mailward.domain.usecases.accounts.owners import OWNERS_LOCK
from mailward.domain.usecases.alerts.reach import Obstacle
from mailward.domain.usecases.alerts.recipient_records import recipient_for, recipient_of, start_afresh
from mailward.domain.usecases.alerts.telling import Alerts
from mailward.domain.usecases.shared.core import Core, found
from mailward.domain.usecases.shared.people import people_of
from mailward.ports.store import OneOf, by_key


@frozen
class Standing:
    # A person's address, or a channel's name.
    to: str
    recipient: Recipient
    obstacle: Obstacle | None = None


@frozen
class _Choice:
    frequency: Frequency


@frozen
class _Address:
    email: str


async def of_people(alerts: Alerts, owner_id: UUID) -> list[Standing]:
    async with alerts.core.store.read() as reader:
        asked = reader.find(Recipient, owner_id=owner_id)
        absent = reader.ids(Member, "id", owner_id=owner_id, needs_sign_in=True)
        people, stored = await people_of(reader, owner_id), by_key(await asked)
        absent_ids = await absent
    return [
        Standing(
            each.email,
            stored.get(each.id) or recipient_for(owner_id, each.id),
            await alerts.reach.obstacle(each.email, needs_sign_in=each.id in absent_ids),
        )
        for each in people
    ]


async def of_person(alerts: Alerts, caller: OwnerCaller) -> Standing:
    everybody = await of_people(alerts, caller.owner_id)
    return found(next((each for each in everybody if each.recipient.id == caller.person_id), None), "member")


async def of_channels(alerts: Alerts) -> list[Standing]:
    async with alerts.core.store.read() as reader:
        stored = by_key(await reader.find(Recipient, id=OneOf([each.id for each in alerts.channels])))
    return [Standing(each.name, stored.get(each.id) or Recipient(each.id, None)) for each in alerts.channels]


async def unreached(alerts: Alerts) -> list[Standing]:
    """Of the whole installation: whose last alert failed, and whose address can get none."""
    async with alerts.core.store.read() as reader:
        owner_ids = await reader.ids(Owner, "id")
    people = [each for owner_id in owner_ids for each in await of_people(alerts, owner_id)]
    return [
        evolve(each, obstacle=None) if each.obstacle is Obstacle.NO_TRANSPORT else each
        for each in (*people, *await of_channels(alerts))
        if each.recipient.frequency is not Frequency.NEVER
        and (each.recipient.problem or each.obstacle in (Obstacle.PLACEHOLDER, Obstacle.OWN_INBOX))
    ]


async def as_person(core: Core, caller: OwnerCaller, typed: str) -> OwnerCaller:
    """For the command line, which chooses on behalf of anybody in the account."""
    async with core.store.read() as reader:
        people = {each.email: each for each in await people_of(reader, caller.owner_id)}
    person = found(people.get(normal_address(typed) or ""), "member")
    return caller if person.role is Role.OWNER else evolve(caller, member=person)


async def choose(
    core: Core, caller: OwnerCaller, frequency: Frequency | None, seen: Seen | None = None
) -> None:
    """With no frequency the choice stays, and only an alert that has failed is tried again."""
    async with core.locked(caller.owner_id) as work:
        if caller.member_id:
            await work.owned(Member, caller.member_id, "member")
        before = await recipient_of(work, caller.person_id)
        require_seen(before, seen, _Choice)
        await start_afresh(work, caller.person_id, frequency)
        work.audit(caller, "alerts.changed", caller.person_id, frequency or before.frequency)


async def change_owner_address(
    core: Core, caller: OwnerCaller, typed: str | None, seen: Seen | None = None
) -> Owner:
    """The owner signs in with it, and gets their alerts at it."""
    caller.require(Role.OWNER)
    async with core.locked(caller.owner_id) as work:
        if (email := work.owner.email if typed is None else normal_address(typed)) is None:
            raise invalid("email", "is not an email address")
        require_seen(work.owner, seen, _Address)
        if email == work.owner.email:
            return work.owner
        await work.tx.lock_names([OWNERS_LOCK])
        if await work.tx.count(Member, owner_id=caller.owner_id, email=email):
            raise conflict("A member of this account has that address.")
        if await work.tx.count(Owner, email=email):
            raise conflict("An owner with this email address already exists.")
        work.audit(caller, "owner.address_changed", caller.owner_id, email)
        work.tx.save(changed := evolve(work.owner, email=email))
        await start_afresh(work, caller.owner_id)
        return changed
