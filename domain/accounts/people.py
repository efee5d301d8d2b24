"""The people of one account: its owner, and the members who sign in to it."""

from datetime import datetime
from enum import StrEnum
from uuid import UUID

from attrs import field, frozen


class Role(StrEnum):
    """Each role can do all that the ones before it can."""

    REVIEWER = "reviewer"
    ADMIN = "admin"
    OWNER = "owner"

    def covers(self, needed: "Role") -> bool:
        ranks = list(Role)
        return ranks.index(self) >= ranks.index(needed)


class MemberRole(StrEnum):
    """The roles that can be given."""

    REVIEWER = Role.REVIEWER.value
    ADMIN = Role.ADMIN.value


@frozen
class Person:
    """The owner or a member. The id is the owner's or the member's."""

    id: UUID
    email: str
    role: Role


@frozen
class Member:
    id: UUID
    owner_id: UUID
    email: str
    role: Role
    created_at: datetime
    # When they first signed in with a browser.
    joined_at: datetime | None = None
    password_hash: str | None = field(default=None, repr=False)
    # An admin can invite any address, so it gets no alerts until somebody has signed in as it.
    needs_sign_in: bool = False

    @property
    def person(self) -> Person:
        return Person(self.id, self.email, self.role)
