"""Owners, their agents, and the credentials that speak for them."""

from datetime import datetime
from enum import StrEnum
from hashlib import sha256
from uuid import UUID

from attrs import field, frozen

FIRST_OWNER_POINTS = 1_000_000


@frozen
class Owner:
    id: UUID
    email: str
    created_at: datetime
    is_operator: bool = False
    paid_points: int = 0
    free_points: int = 0
    password_hash: str | None = field(default=None, repr=False)


class Runtime(StrEnum):
    MODEL = "model"
    WEBHOOK = "webhook"
    MCP = "mcp"


@frozen
class Agent:
    id: UUID
    owner_id: UUID
    name: str
    runtime: Runtime
    created_at: datetime
    webhook_url: str | None = None
    webhook_secret: str | None = field(default=None, repr=False)


class CredentialKind(StrEnum):
    OWNER = "owner"
    SIGN_IN = "signin"  # a link that works once
    BROWSER = "browser"
    AGENT = "agent"
    THREAD = "thread"


@frozen
class Credential:
    id: UUID
    owner_id: UUID
    kind: CredentialKind
    token_hash: str = field(repr=False)
    created_at: datetime
    name: str = ""
    agent_id: UUID | None = None
    run_id: UUID | None = None
    expires_at: datetime | None = None

    @property
    def caller(self) -> "OwnerCaller":
        return OwnerCaller(self.owner_id, f"{self.kind}:{self.id}")


@frozen
class OwnerCaller:
    owner_id: UUID
    # For the audit trail: which token, browser or command line acted.
    actor: str


@frozen
class AgentCaller:
    """With a run, it may do only what that run may, and only while the run lasts."""

    owner_id: UUID
    agent_id: UUID
    run_id: UUID | None = None


@frozen
class AuditEntry:
    id: UUID
    owner_id: UUID
    created_at: datetime
    actor: str
    action: str
    subject_id: UUID | None
    detail: str


def token_hash(token: str) -> str:
    """Tokens are 256 random bits, so a fast hash is enough."""
    return sha256(token.encode(errors="replace")).hexdigest()
