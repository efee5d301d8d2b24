"""What each role is told."""

from attrs import evolve

from mailward.domain.accounts.identities import OPERATOR_ADDED, OWNER_ADDED, AuditEntry
from mailward.domain.accounts.people import Role
from mailward.domain.agents.conversations import Surface
from mailward.domain.agents.events import Event, EventType

_FOR_ALL = {
    EventType.UNREAD_COUNT,
    EventType.MAILBOX_CHANGED,
    EventType.ADDRESS_CHANGED,
    EventType.QUARANTINED,
    EventType.RELEASED,
    EventType.NEEDS_OWNER,
    EventType.PEOPLE,
    EventType.PRESENCE,
    EventType.RESYNC,
}


def may_hear(role: Role, event: Event) -> bool:
    """A reviewer hears only what working the mail needs, so a new kind of event is kept from them."""
    return role.covers(Role.ADMIN) or event.type in _FOR_ALL or event.data.get("surface") == Surface.EMAIL


def audit_entry_for(role: Role, entry: AuditEntry) -> AuditEntry:
    """The members of an operator's account do not learn who the other owners are."""
    names_an_owner = entry.action in (OWNER_ADDED, OPERATOR_ADDED)
    return evolve(entry, detail="") if names_an_owner and role is not Role.OWNER else entry
