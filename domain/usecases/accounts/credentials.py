"""Tokens are shown once, when they are made. Only their hashes are kept."""

import secrets
from datetime import timedelta
from uuid import UUID

from attrs import evolve, frozen

from mailward.domain.accounts.identities import (
    Agent,
    Credential,
    CredentialKind,
    OwnerCaller,
    Runtime,
    token_hash,
)
from mailward.domain.accounts.people import Member
from mailward.domain.agents.events import Event, EventType
from mailward.domain.agents.run import ACTING, Run
from mailward.domain.errors import Code, Refusal, conflict
from mailward.domain.usecases.shared.core import Core, Work, found
from mailward.ports.store import OneOf, Where, oldest, where

MAX_KEYS = 100
SIGN_IN_LIFETIME = timedelta(hours=1)
# What can be seen and revoked.
_LISTED = (
    CredentialKind.OWNER,
    CredentialKind.MEMBER,
    CredentialKind.BROWSER,
    CredentialKind.AGENT,
    CredentialKind.CLAIM,
)


@frozen
class Issued:
    credential: Credential
    token: str


def issue(
    work: Work,
    kind: CredentialKind,
    *,
    name: str = "",
    agent_id: UUID | None = None,
    run_id: UUID | None = None,
    member_id: UUID | None = None,
    issued_by: UUID | None = None,
    lifetime: timedelta | None = None,
) -> Issued:
    token = f"mw_{kind}_{secrets.token_urlsafe(32)}"
    credential = Credential(
        id=work.new_id(),
        owner_id=work.owner.id,
        kind=kind,
        token_hash=token_hash(token),
        created_at=work.now,
        name=name,
        agent_id=agent_id,
        run_id=run_id,
        member_id=member_id,
        issued_by=issued_by,
        expires_at=work.now + lifetime if lifetime else None,
    )
    work.tx.add(credential)
    return Issued(credential, token)


async def authenticate(core: Core, token: str, *kinds: CredentialKind) -> Credential:
    async with core.store.read() as reader:
        credential = await reader.first(Credential, token_hash=token_hash(token))
    if credential is None or (credential.expires_at and credential.expires_at <= core.clock.now()):
        raise _unknown_token()
    if credential.kind not in kinds:
        raise Refusal(Code.FORBIDDEN, f"A token of the kind '{credential.kind}' cannot be used here.")
    return credential


async def caller_of(core: Core, credential: Credential) -> OwnerCaller:
    """A member's role is read each time, so that a change holds at once in every process."""
    if credential.member_id is None:
        return OwnerCaller(credential.owner_id, credential.actor)
    async with core.store.read() as reader:
        member = await reader.get(Member, credential.member_id)
    if member is None:
        raise _unknown_token()
    return OwnerCaller(credential.owner_id, credential.actor, member.person)


def _unknown_token() -> Refusal:
    return Refusal(Code.UNAUTHORIZED, "The token is unknown, revoked or expired.")


async def sign_in_token(core: Core, owner_id: UUID) -> str:
    async with core.locked(owner_id) as work:
        return issue(work, CredentialKind.SIGN_IN, lifetime=SIGN_IN_LIFETIME).token


async def create_key(
    core: Core, caller: OwnerCaller, agent_id: UUID | None, name: str, *, claims_only: bool = False
) -> Issued:
    """A key for the agent, or with no agent another token of the caller's own."""
    own = CredentialKind.MEMBER if caller.member else CredentialKind.OWNER
    for_agent = CredentialKind.CLAIM if claims_only else CredentialKind.AGENT
    kind, member_id = (for_agent, None) if agent_id else (own, caller.member_id)
    async with core.locked(caller.owner_id) as work:
        if agent_id:
            agent = await work.owned(Agent, agent_id, "agent")
            if claims_only and agent.runtime is not Runtime.MCP:
                raise only_for_pollers()
        if member_id:
            await work.owned(Member, member_id, "member")
        keys = await work.tx.count(_keys(caller.owner_id, agent_id, member_id), kind=kind)
        if keys >= MAX_KEYS:
            raise conflict(f"There are already {MAX_KEYS} keys. Revoke one first.")
        issued = issue(work, kind, name=name.strip(), agent_id=agent_id, member_id=member_id)
        work.audit(caller, "key.created", issued.credential.id, issued.credential.name)
        return issued


def only_for_pollers() -> Refusal:
    return conflict("Only an agent with the runtime 'mcp' claims its mail. This one is woken for it.")


async def list_keys(
    core: Core, owner_id: UUID, agent_id: UUID | None, member_id: UUID | None = None
) -> list[Credential]:
    async with core.store.read() as reader:
        if agent_id:
            found(await reader.first(Agent, id=agent_id, owner_id=owner_id), "agent")
        return await reader.find(_keys(owner_id, agent_id, member_id), oldest(MAX_KEYS * 10))


async def revoke_key(core: Core, caller: OwnerCaller, agent_id: UUID | None, key_id: UUID) -> None:
    async with core.locked(caller.owner_id) as work:
        keys = _keys(caller.owner_id, agent_id, caller.member_id)
        key = found(await work.tx.first(keys, id=key_id), "key")
        await work.tx.delete(Credential, id=key.id)
        # Its claims run out now, and their tokens with them.
        claims = await work.tx.find(Run, owner_id=caller.owner_id, state=OneOf(ACTING), claimed_by=key.id)
        work.tx.save(*(evolve(run, lease_until=work.now) for run in claims))
        work.tx.emit(Event(caller.owner_id, EventType.ACCESS_REVOKED, {}))
        work.audit(caller, "key.revoked", key.id, key.name)


def _keys(owner_id: UUID, agent_id: UUID | None, member_id: UUID | None) -> Where[Credential]:
    """An agent's keys are the account's. Tokens and browsers are each person's own."""
    holder = None if agent_id else member_id
    return where(Credential, owner_id=owner_id, agent_id=agent_id, member_id=holder, kind=OneOf(_LISTED))
