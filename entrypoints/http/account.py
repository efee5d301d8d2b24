from uuid import UUID

from attrs import field, frozen

from mailward.domain.accounts.identities import AuditEntry
from mailward.domain.addresses.spelling import MAX_ADDRESS_LENGTH
from mailward.domain.replies.reply import Suppression
from mailward.domain.shared.wire import spec
from mailward.domain.usecases.accounts import credentials, owners
from mailward.domain.usecases.mailbox import deletion
from mailward.domain.usecases.replies import suppressions
from mailward.domain.usecases.shared.core import Core
from mailward.domain.usecases.shared.paging import Page, PageRequest
from mailward.entrypoints.http.access import Admin, Reviewer
from mailward.entrypoints.http.routing import Routes
from mailward.entrypoints.views.accounts import IssuedToken, Key, NewKey, issued_token
from mailward.entrypoints.views.projection import view, whole
from mailward.ports.model import Model
from mailward.ports.transport import Transport

route = Routes("account")


@frozen
class Me:
    id: UUID
    email: str
    is_operator: bool
    has_password: bool
    domain: str
    model: str | None
    transport: str
    delivers: bool


@frozen
class Correspondent:
    address: str = field(metadata=spec(most=MAX_ADDRESS_LENGTH))


@frozen
class Erased:
    mails: int


@route("GET", "/api/me")
async def get_me(core: Core, model: Model | None, transport: Transport, caller: Reviewer) -> Me:
    """The owner, and what this server is set up with."""
    owner = await owners.get_owner(core, caller.owner_id)
    return view(
        Me,
        owner,
        has_password=owner.password_hash is not None,
        domain=core.domain,
        model=model.name if model else None,
        transport=transport.name,
        delivers=transport.delivers,
    )


@route("GET", "/api/tokens")
async def list_tokens(core: Core, caller: Admin) -> Page[Key]:
    """The owner's tokens and signed-in browsers."""
    return whole(await credentials.list_keys(core, caller.owner_id, None), lambda each: view(Key, each))


@route("POST", "/api/tokens", status=201)
async def create_token(core: Core, caller: Admin, body: NewKey) -> IssuedToken:
    """Make another token for the owner."""
    issued = await credentials.create_key(core, caller, None, body.name)
    return issued_token(issued)


@route("DELETE", "/api/tokens/{key_id}")
async def revoke_token(core: Core, caller: Admin, key_id: UUID) -> None:
    """Revoke a token, or sign a browser out."""
    await credentials.revoke_key(core, caller, None, key_id)


@route("GET", "/api/audit")
async def list_audit(core: Core, caller: Admin, query: PageRequest) -> Page[AuditEntry]:
    """Who released, approved or changed what."""
    return await owners.audit_trail(core, caller.owner_id, query)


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
