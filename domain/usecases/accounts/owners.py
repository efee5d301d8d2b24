from uuid import UUID

from mailward.domain.accounts.identities import (
    FIRST_OWNER_POINTS,
    OPERATOR_ADDED,
    OWNER_ADDED,
    AuditEntry,
    CredentialKind,
    Owner,
    OwnerCaller,
)
from mailward.domain.addresses.spelling import normal_address
from mailward.domain.agents.events import Event, EventType
from mailward.domain.errors import Code, Refusal, conflict, invalid
from mailward.domain.inboxes.inbox import Inbox
from mailward.domain.money.ledger import Entry, EntryKind
from mailward.domain.usecases.accounts.credentials import Issued, issue
from mailward.domain.usecases.shared.core import Core, Work, found
from mailward.domain.usecases.shared.paging import Page, PageRequest, newest_page
from mailward.ports.store import Not, Transaction, oldest, where

OWNERS_LOCK = "owners"


class OnlyOperator(Refusal):
    def __init__(self) -> None:
        super().__init__(Code.CONFLICT, "The only operator cannot be deleted.")


async def add_owner(
    core: Core, email: str, points: int | None, *, operator: bool = False, by: OwnerCaller | None = None
) -> Issued:
    """The first owner is always an operator. `by` is the operator who adds one, where there is one yet."""
    async with core.store.transaction() as tx:
        works = await core.lock(tx, [by.owner_id]) if by else {}
        await tx.lock_names([OWNERS_LOCK])
        first = await tx.first(Owner, is_operator=True) is None
        opening = (FIRST_OWNER_POINTS if first else 0) if points is None else points
        work = await _create(core, tx, email, opening, operator or first, by)
        if by:
            _audit_addition(found(works.get(by.owner_id), "operator"), by, work.owner)
        return _first_token(work)


async def ensure_first_owner(core: Core, email: str, *, with_token: bool) -> Issued | Owner | None:
    """None if there is an owner already."""
    async with core.store.transaction() as tx:
        await tx.lock_names([OWNERS_LOCK])
        if await tx.count(Owner):
            return None
        work = await _create(core, tx, email, FIRST_OWNER_POINTS, operator=True, by=None)
        return _first_token(work) if with_token else work.owner


async def _create(
    core: Core, tx: Transaction, typed_email: str, points: int, operator: bool, by: OwnerCaller | None
) -> Work:
    email = normal_address(typed_email)
    if email is None:
        raise invalid("email", "is not an email address")
    if points < 0:
        raise invalid("points", "must not be negative")
    if await tx.first(Owner, email=email):
        raise conflict("An owner with this email address already exists.")
    owner = Owner(core.clock.new_id(), email, core.clock.now(), is_operator=operator)
    tx.add(owner)
    work = Work(core, tx, owner, owner.created_at, core.defaults)
    if points:
        work.post(
            Entry(work.new_id(), owner.id, work.now, EntryKind.GRANT, points, 0, note="Opening balance")
        )
    _audit_addition(work, by or OwnerCaller(owner.id, "setup"), owner)
    return work


def _audit_addition(work: Work, caller: OwnerCaller, added: Owner) -> None:
    work.audit(caller, OPERATOR_ADDED if added.is_operator else OWNER_ADDED, added.id, added.email)


def _first_token(work: Work) -> Issued:
    return issue(work, CredentialKind.OWNER, name="first token")


async def get_owner(core: Core, owner_id: UUID) -> Owner:
    async with core.store.read() as reader:
        return found(await reader.get(Owner, owner_id), "owner")


async def list_owners(core: Core, request: PageRequest) -> Page[Owner]:
    async with core.store.read() as reader:
        return await newest_page(reader, where(Owner), request)


async def remaining_operator(core: Core, leaving_id: UUID) -> Owner:
    """An operator who can delete that owner. A deletion needs one, so an installation always keeps one."""
    async with core.store.read() as reader:
        if operator := await reader.first(Owner, oldest(1), is_operator=True, id=Not(leaving_id)):
            return operator
    raise OnlyOperator


async def delete_owner(core: Core, operator: OwnerCaller, owner_id: UUID) -> None:
    if owner_id == operator.owner_id:
        raise conflict("An operator cannot delete their own account.")
    async with core.store.transaction() as tx:
        works = await core.lock(tx, [owner_id, operator.owner_id])
        work = found(works.get(owner_id), "owner")
        for inbox_id in await tx.ids(Inbox, "id", owner_id=owner_id):
            work.announce(EventType.ADDRESS_CHANGED, inbox_id)
        tx.emit(Event(owner_id, EventType.ACCESS_REVOKED, {}))
        await tx.delete(Owner, id=owner_id)
        found(works.get(operator.owner_id), "operator").audit(operator, "owner.deleted", owner_id)


async def audit_trail(core: Core, owner_id: UUID, request: PageRequest) -> Page[AuditEntry]:
    async with core.store.read() as reader:
        return await newest_page(reader, where(AuditEntry, owner_id=owner_id), request)
