"""Owners, agents and keys, as callers give and see them."""

from datetime import datetime
from uuid import UUID

from attrs import field, frozen

from mailward.domain.accounts.identities import CredentialKind, Runtime
from mailward.domain.shared.edits import Edit
from mailward.domain.shared.wire import spec
from mailward.domain.usecases.accounts.agents import MAX_NAME_LENGTH
from mailward.domain.usecases.accounts.credentials import Issued
from mailward.entrypoints.views.projection import view


@frozen
class NewKey:
    name: str = field(default="", metadata=spec(most=100))


@frozen
class NewAgentKey(NewKey):
    claims_only: bool = field(default=False, metadata=spec("It can only claim, and never reads the inbox."))


@frozen
class Key:
    id: UUID
    kind: CredentialKind
    name: str
    created_at: datetime


@frozen
class IssuedToken(Key):
    token: str = field(metadata=spec("Shown only now."))


_UNIQUE_NAME = spec("Answer 409 if another of your agents has this name.")


@frozen
class NewAgent:
    name: str = field(metadata=spec("Also the display name on its replies.", least=1, most=MAX_NAME_LENGTH))
    runtime: Runtime
    webhook_url: str | None = field(default=None, metadata=spec(most=2_000))
    unique_name: bool = field(default=False, metadata=_UNIQUE_NAME)


@frozen
class AgentChanges(Edit):
    name: str | None = field(default=None, metadata=spec(least=1, most=MAX_NAME_LENGTH))
    webhook_url: str | None = field(default=None, metadata=spec(most=2_000))
    rotate_webhook_secret: bool = False
    unique_name: bool = field(default=False, metadata=_UNIQUE_NAME)


@frozen
class AgentView:
    id: UUID
    name: str
    runtime: Runtime
    created_at: datetime
    webhook_url: str | None
    webhook_secret: str | None


@frozen
class IssuedKey(IssuedToken):
    mcp_url: str
    mcp_command: str


def mcp_command(base_url: str, token: str) -> str:
    return f'claude mcp add --transport http mailward {base_url}/mcp --header "Authorization: Bearer {token}"'


@frozen
class AddedOwner:
    owner_id: UUID
    token: str


@frozen
class OwnerView:
    id: UUID
    email: str
    is_operator: bool
    paid_points: int
    free_points: int
    created_at: datetime


def issued_token(issued: Issued) -> IssuedToken:
    return view(IssuedToken, issued.credential, token=issued.token)


def issued_key(issued: Issued, base_url: str) -> IssuedKey:
    command = mcp_command(base_url, issued.token)
    return view(IssuedKey, issued_token(issued), mcp_url=f"{base_url}/mcp", mcp_command=command)


def sign_in_link(base_url: str, token: str) -> str:
    return f"{base_url}/signin?token={token}"
