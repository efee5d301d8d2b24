from uuid import UUID

from mailward.domain.accounts.identities import Owner
from mailward.domain.accounts.people import Member, Person
from mailward.domain.team.assignments import Assignment
from mailward.domain.usecases.shared.core import found
from mailward.ports.store import StoreReader, by_key, place_in_time


async def people_of(reader: StoreReader, owner_id: UUID) -> list[Person]:
    """The owner, and then the members in the order they were added. It takes one round trip."""
    owner, members = reader.get(Owner, owner_id), reader.find(Member, owner_id=owner_id)
    first = found(await owner, "owner").person
    return [first, *(member.person for member in sorted(await members, key=place_in_time))]


async def assignee_of(reader: StoreReader, owner_id: UUID, thread_key: UUID) -> Person | None:
    asked = reader.get(Assignment, thread_key)
    people, assignment = by_key(await people_of(reader, owner_id)), await asked
    return people.get(assignment.person_id) if assignment else None
