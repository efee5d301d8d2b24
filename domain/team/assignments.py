"""Who looks after a thread, and who has it open."""

from enum import StrEnum
from uuid import UUID

from attrs import frozen


@frozen
class Assignment:
    """It says who means to act, and stops nobody else. It holds for the thread's later mail too."""

    thread_key: UUID
    inbox_id: UUID
    # The owner's id or a member's.
    person_id: UUID


class Assigned(StrEnum):
    MINE = "mine"
    UNASSIGNED = "unassigned"


@frozen
class AssignedTo:
    """The threads of one person, or with None of nobody."""

    person_id: UUID | None


def assigned_to(wanted: Assigned, caller_id: UUID) -> AssignedTo:
    return AssignedTo(caller_id if wanted is Assigned.MINE else None)


class Presence(StrEnum):
    """What a browser tab says of the thread in it. The others answer `opened` with `open`."""

    OPENED = "opened"
    OPEN = "open"
    CLOSED = "closed"
