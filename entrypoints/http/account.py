from datetime import datetime
from functools import partial
from uuid import UUID

from attrs import field, frozen

from mailward.domain.accounts.identities import AuditEntry, CredentialKind, OwnerCaller
from mailward.domain.addresses.spelling import MAX_ADDRESS_LENGTH
from mailward.domain.replies.reply import Suppression
from mailward.domain.shared.wire import spec
from mailward.domain.usecases.accounts import credentials, owners
from mailward.domain.usecases.mailbox import deletion
from mailward.domain.usecases.replies import suppressions
from mailward.domain.usecases.shared.paging import Page, PageRequest
from mailward.entrypoints.http.routing import Routes
from mailward.entrypoints.views.projection import view, whole
from mailward.entrypoints.wiring.services import Services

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
class NewKey:
    name: str = field(default="", metadata=spec(most=100))


@frozen
class Key:
    id: UUID
    kind: CredentialKind
    name: str
    created_at: datetime


@frozen
class IssuedToken(Key):
    token: str = field(metadata=spec("Shown only now."))


@frozen
class Correspondent:
    address: str = field(metadata=spec(most=MAX_ADDRESS_LENGTH))


@frozen
class Erased:
    mails: int


@route("GET", "/api/me")
async def get_me(app: Services, caller: OwnerCaller) -> Me:
    """The owner, and what this server is set up with."""
    owner = await owners.get_owner(app.core, caller.owner_id)
    return view(
        Me,
        owner,
        has_password=owner.password_hash is not None,
        domain=app.core.domain,
        model=app.model and app.model.name,
        transport=app.transport.name,
        delivers=app.transport.delivers,
    )


@route("GET", "/api/tokens")
async def list_tokens(app: Services, caller: OwnerCaller) -> Page[Key]:
    """The owner's tokens and signed-in browsers."""
    return whole(await credentials.list_keys(app.core, caller.owner_id, None), partial(view, Key))


@route("POST", "/api/tokens", status=201)
async def create_token(app: Services, caller: OwnerCaller, body: NewKey) -> IssuedToken:
    """Make another token for the owner."""
    issued = await credentials.create_key(app.core, caller, None, body.name)
    return view(IssuedToken, issued.credential, token=issued.token)


@route("DELETE", "/api/tokens/{key_id}")
async def revoke_token(app: Services, caller: OwnerCaller, key_id: UUID) -> None:
    """Revoke a token, or sign a browser out."""
    await credentials.revoke_key(app.core, caller, None, key_id)


@route("GET", "/api/audit")
async def list_audit(app: Services, caller: OwnerCaller, query: PageRequest) -> Page[AuditEntry]:
    """Who released, approved or changed what."""
    return await owners.audit_trail(app.core, caller.owner_id, query)


@route("GET", "/api/suppressions")
async def list_suppressions(app: Services, caller: OwnerCaller, query: PageRequest) -> Page[Suppression]:
    """Addresses that get no replies, after a bounce or a complaint."""
    return await suppressions.suppressions(app.core, caller.owner_id, query)


@route("DELETE", "/api/suppressions/{suppression_id}")
async def clear_suppression(app: Services, caller: OwnerCaller, suppression_id: UUID) -> None:
    """Allow replies to an address again."""
    await suppressions.clear_suppression(app.core, caller, suppression_id)


@route("POST", "/api/erasures")
async def erase_correspondent(app: Services, caller: OwnerCaller, body: Correspondent) -> Erased:
    """Delete every thread with one correspondent, in all of the owner's inboxes."""
    return Erased(await deletion.erase_correspondent(app.core, caller, body.address))
