"""Owners, their agents, and the credentials that speak for them."""

from datetime import datetime
from enum import StrEnum
from hashlib import sha256
from uuid import UUID

from attrs import field, frozen

from mailward.domain.accounts.people import Person, Role
from mailward.domain.errors import Code, Refusal

FIRST_OWNER_POINTS = 1_000_000
OWNER_ADDED = "owner.added"
OPERATOR_ADDED = "operator.added"


@frozen
class Owner:
    id: UUID
    email: str
    created_at: datetime
    is_operator: bool = False
    paid_points: int = 0
    free_points: int = 0
    password_hash: str | None = field(default=None, repr=False)

    @property
    def person(self) -> Person:
        return Person(self.id, self.email, Role.OWNER)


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
    MEMBER = "member"
    SIGN_IN = "signin"  # a link that works once
    BROWSER = "browser"
    AGENT = "agent"
    CLAIM = "claim"  # an agent's key that can only claim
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
    # Whose token, link or browser it is, unless it is the owner's.
    member_id: UUID | None = None
    # The admin who made this link for another member.
    issued_by: UUID | None = None

    @property
    def actor(self) -> str:
        return f"{self.kind}:{self.id}"


@frozen
class OwnerCaller:
    """A person at work in an owner's account: one of its members, or else the owner."""

    owner_id: UUID
    # For the audit trail: which token, browser or command line acted.
    actor: str
    member: Person | None = None

    @property
    def role(self) -> Role:
        return self.member.role if self.member else Role.OWNER

    @property
    def member_id(self) -> UUID | None:
        return self.member.id if self.member else None

    @property
    def person_id(self) -> UUID:
        return self.member_id or self.owner_id

    def acts_as_operator(self, owner: Owner) -> bool:
        """An operator's powers are their own, and pass to no member of their account."""
        return owner.is_operator and self.member is None

    def require(self, role: Role) -> None:
        if not self.role.covers(role):
            who = "the owner" if role is Role.OWNER else "the owner or an admin"
            raise Refusal(Code.FORBIDDEN, f"Only {who} can do this.")


@frozen
class AgentCaller:
    """With a run, it may do only what that run may, and only while the run lasts."""

    owner_id: UUID
    agent_id: UUID
    run_id: UUID | None = None
    # The agent's key that it calls with, if it does.
    key_id: UUID | None = None
    claims_only: bool = False
    # It cannot change to the token of a claim, as an MCP client cannot, so its key acts in that claim.
    fixed_token: bool = False


@frozen
class AuditEntry:
    id: UUID
    owner_id: UUID
    created_at: datetime
    actor: str
    action: str
    subject_id: UUID | None
    detail: str
    # Their address, which stays when a member is removed.
    person: str | None = None


def token_hash(token: str) -> str:
    """Tokens are 256 random bits, so a fast hash is enough."""
    return sha256(token.encode(errors="replace")).hexdigest()
