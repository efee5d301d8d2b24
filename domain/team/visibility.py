"""What each role is told."""

from attrs import evolve

from mailward.domain.accounts.identities import OPERATOR_ADDED, OWNER_ADDED, AuditEntry
from mailward.domain.accounts.people import Role
from mailward.domain.agents.conversations import Surface
from mailward.domain.agents.events import Event, EventType

_ABOUT_MAIL = {
    EventType.UNREAD_COUNT,
    EventType.MAILBOX_CHANGED,
    EventType.ADDRESS_CHANGED,
    EventType.QUARANTINED,
    EventType.RELEASED,
    EventType.RESYNC,
}


def may_hear(role: Role, event: Event) -> bool:
    """A reviewer hears only what is known to be about mail, so a new kind of event is kept from them."""
    return role.covers(Role.ADMIN) or event.type in _ABOUT_MAIL or event.data.get("surface") == Surface.EMAIL


def audit_entry_for(role: Role, entry: AuditEntry) -> AuditEntry:
    """The members of an operator's account do not learn who the other owners are."""
    names_an_owner = entry.action in (OWNER_ADDED, OPERATOR_ADDED)
    return evolve(entry, detail="") if names_an_owner and role is not Role.OWNER else entry
