"""Who is calling: a bearer token, or a signed-in browser that also proves the page is ours."""

import hmac
from collections.abc import Mapping
from typing import NewType

from aiohttp import web

from mailward.domain.accounts.identities import (
    AgentCaller,
    Credential,
    CredentialKind,
    OwnerCaller,
    token_hash,
)
from mailward.domain.accounts.people import Role
from mailward.domain.errors import Code, Refusal
from mailward.domain.usecases.accounts.credentials import authenticate, caller_of
from mailward.domain.usecases.accounts.owners import get_owner
from mailward.domain.usecases.shared.core import Core
from mailward.entrypoints.settings.environment import Settings

CORE = web.AppKey("core", Core)
SETTINGS = web.AppKey("settings", Settings)
SESSION_COOKIE = "mailward_session"
CSRF_HEADER = "X-CSRF-Token"

# The type of a handler's `caller` is the least that a person must be to call it.
Reviewer = NewType("Reviewer", OwnerCaller)
Admin = NewType("Admin", Reviewer)
AccountOwner = NewType("AccountOwner", Admin)
Operator = NewType("Operator", AccountOwner)

ROLES: Mapping[object, Role] = {
    Reviewer: Role.REVIEWER,
    Admin: Role.ADMIN,
    AccountOwner: Role.OWNER,
    Operator: Role.OWNER,
}


async def identify(request: web.Request, kind: object) -> OwnerCaller | AgentCaller:
    if kind is AgentCaller:
        return await agent_caller(request)
    caller = await person_calling(request)
    if kind is Operator and not caller.acts_as_operator(await get_owner(request.app[CORE], caller.owner_id)):
        raise Refusal(Code.FORBIDDEN, "Only an operator can do this.")
    # A route that names no role is the owner's alone.
    caller.require(ROLES.get(kind, Role.OWNER))
    return caller


async def person_calling(request: web.Request) -> Reviewer:
    return Reviewer(await caller_of(request.app[CORE], await owner_credential(request)))


async def agent_caller(request: web.Request) -> AgentCaller:
    kinds = (CredentialKind.AGENT, CredentialKind.CLAIM, CredentialKind.THREAD)
    credential = await authenticate(request.app[CORE], _required_token(request), *kinds)
    assert credential.agent_id is not None
    return AgentCaller(
        credential.owner_id,
        credential.agent_id,
        credential.run_id,
        key_id=None if credential.run_id else credential.id,
        claims_only=credential.kind is CredentialKind.CLAIM,
    )


async def owner_credential(request: web.Request) -> Credential:
    core, cookie = request.app[CORE], request.cookies.get(SESSION_COOKIE)
    if cookie is None or bearer_token(request):
        return await authenticate(core, _required_token(request), CredentialKind.OWNER, CredentialKind.MEMBER)
    credential = await authenticate(core, cookie, CredentialKind.BROWSER)
    only_reads = request.method in ("GET", "HEAD")
    if not only_reads and not is_csrf_token(request.headers.get(CSRF_HEADER, ""), cookie):
        raise Refusal(Code.FORBIDDEN, f"The {CSRF_HEADER} header is missing or wrong. Reload the page.")
    return credential


def csrf_token(session_token: str) -> str:
    return token_hash(f"csrf:{session_token}")


def is_csrf_token(given: str, session_token: str) -> bool:
    return given.isascii() and hmac.compare_digest(given, csrf_token(session_token))


def check_origin(request: web.Request) -> None:
    """Browsers send Origin, and other programs need not."""
    ours = (request.app[SETTINGS].base_url, f"{request.scheme}://{request.host}")
    if request.headers.get("Origin", ours[0]) not in ours:
        raise Refusal(Code.FORBIDDEN, "The request comes from another site.")


def bearer_token(request: web.Request) -> str:
    """Empty if there is none."""
    scheme, _, token = request.headers.get("Authorization", "").strip().partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


def _required_token(request: web.Request) -> str:
    if token := bearer_token(request):
        return token
    raise Refusal(Code.UNAUTHORIZED, "Send a token as `Authorization: Bearer TOKEN`.")
