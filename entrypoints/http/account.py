from functools import partial
from uuid import UUID

from attrs import field, frozen

from mailward.domain.accounts.identities import AuditEntry, Owner
from mailward.domain.accounts.people import Role
from mailward.domain.addresses.spelling import MAX_ADDRESS_LENGTH
from mailward.domain.replies.reply import Suppression
from mailward.domain.shared.wire import spec
from mailward.domain.team.visibility import audit_entry_for
from mailward.domain.usecases.accounts import credentials, owners, sign_in
from mailward.domain.usecases.mailbox import deletion
from mailward.domain.usecases.replies import suppressions
from mailward.domain.usecases.shared.core import Core
from mailward.domain.usecases.shared.paging import Page, PageRequest
from mailward.entrypoints.http.access import Admin, Reviewer
from mailward.entrypoints.http.routing import Routes
from mailward.entrypoints.views.accounts import IssuedToken, Key, NewKey, issued_token
from mailward.entrypoints.views.projection import page_of, view, whole
from mailward.ports.model import Model
from mailward.ports.transport import Transport

route = Routes("account")


@frozen
class Me:
    id: UUID = field(metadata=spec("The owner's, whoever calls."))
    person_id: UUID = field(metadata=spec("The member's id, or else the owner's."))
    email: str
    role: Role
    is_operator: bool
    has_password: bool
    domain: str
    model: str | None = field(metadata=spec("Null for a reviewer, as the transport is."))
    transport: str | None
    delivers: bool


@frozen
class Correspondent:
    address: str = field(metadata=spec(most=MAX_ADDRESS_LENGTH))


@frozen
class Erased:
    mails: int


@route("GET", "/api/me")
async def get_me(core: Core, model: Model | None, transport: Transport, caller: Reviewer) -> Me:
    """Who is calling, and what this server is set up with."""
    person = await sign_in.get_person(core, caller.owner_id, caller.member_id)
    sees_settings = caller.role.covers(Role.ADMIN)
    return Me(
        id=caller.owner_id,
        person_id=person.id,
        email=person.email,
        role=caller.role,
        is_operator=isinstance(person, Owner) and person.is_operator,
        has_password=person.password_hash is not None,
        domain=core.domain,
        model=model.name if model and sees_settings else None,
        transport=transport.name if sees_settings else None,
        delivers=transport.delivers,
    )


@route("GET", "/api/tokens")
async def list_tokens(core: Core, caller: Admin) -> Page[Key]:
    """Your own tokens and signed-in browsers."""
    return whole(
        await credentials.list_keys(core, caller.owner_id, None, caller.member_id),
        lambda each: view(Key, each),
    )


@route("POST", "/api/tokens", status=201)
async def create_token(core: Core, caller: Admin, body: NewKey) -> IssuedToken:
    """Make another token of your own."""
    issued = await credentials.create_key(core, caller, None, body.name)
    return issued_token(issued)


@route("DELETE", "/api/tokens/{key_id}")
async def revoke_token(core: Core, caller: Admin, key_id: UUID) -> None:
    """Revoke a token, or sign a browser out."""
    await credentials.revoke_key(core, caller, None, key_id)


@route("GET", "/api/audit")
async def list_audit(core: Core, caller: Admin, query: PageRequest) -> Page[AuditEntry]:
    """Who released, approved or changed what."""
    return page_of(
        await owners.audit_trail(core, caller.owner_id, query), partial(audit_entry_for, caller.role)
    )


@route("GET", "/api/suppressions")
async def list_suppressions(core: Core, caller: Admin, query: PageRequest) -> Page[Suppression]:
    """Addresses that get no replies, after a bounce or a complaint."""
    return await suppressions.suppressed_addresses(core, caller.owner_id, query)


@route("DELETE", "/api/suppressions/{suppression_id}")
async def clear_suppression(core: Core, caller: Admin, suppression_id: UUID) -> None:
    """Allow replies to an address again."""
    await suppressions.clear_suppression(core, caller, suppression_id)


@route("POST", "/api/erasures")
async def erase_correspondent(core: Core, caller: Admin, body: Correspondent) -> Erased:
    """Delete every thread with one correspondent, in all of the owner's inboxes."""
    return Erased(await deletion.erase_correspondent(core, caller, body.address))
