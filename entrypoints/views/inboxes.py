"""An inbox as its owner sees it."""

from datetime import datetime
from uuid import UUID

from attrs import evolve, field, frozen

from mailward.domain.accounts.identities import OwnerCaller
from mailward.domain.accounts.people import Role
from mailward.domain.addresses.slugs import pushed_out
from mailward.domain.inboxes.inbox import DeliveryMode, Forwarder, ReplyPolicy
from mailward.domain.shared.wire import spec
from mailward.domain.usecases.inboxes import inbox_settings
from mailward.domain.usecases.inboxes.inbox_settings import Overview
from mailward.domain.usecases.shared.core import Core
from mailward.entrypoints.views.projection import view


@frozen
class Counts:
    """Of mails, not threads."""

    inbox: int
    unread: int
    needs_you: int
    quarantine: int
    sent: int


@frozen
class FormerAddress:
    slug: str
    address: str
    is_custom: bool
    retired_at: datetime


@frozen
class InboxView:
    """A reviewer gets null for each setting."""

    id: UUID
    agent_id: UUID
    address: str
    is_custom: bool
    aliases: tuple[str, ...]
    address_history: tuple[FormerAddress, ...]
    freed_next: str | None = field(
        metadata=spec("A paid address that the next change of address frees for anybody.")
    )
    paused: bool
    allowlist: tuple[str, ...] | None
    forwarders: tuple[Forwarder, ...] | None
    instructions: str | None
    signature: str | None
    time_zone: str
    reply_policy: ReplyPolicy | None
    delivery_mode: DeliveryMode | None
    workflow_id: UUID | None
    counts: Counts
    created_at: datetime


def inbox_view(overview: Overview, domain: str, role: Role) -> InboxView:
    tally = overview.tally
    shown = view(
        InboxView,
        overview.inbox,
        address=overview.inbox.address(domain),
        aliases=tuple(alias.address for alias in overview.aliases),
        address_history=tuple(
            view(FormerAddress, old, address=f"{old.slug}@{domain}") for old in overview.retired
        ),
        freed_next=next(
            (f"{old.slug}@{domain}" for old in pushed_out(overview.retired) if old.is_custom), None
        ),
        counts=Counts(
            inbox=tally.dispatched,
            unread=tally.unread,
            needs_you=tally.needs_owner,
            quarantine=tally.held,
            sent=tally.answered,
        ),
    )
    if role.covers(Role.ADMIN):
        return shown
    return evolve(
        shown,
        allowlist=None,
        forwarders=None,
        instructions=None,
        signature=None,
        reply_policy=None,
        delivery_mode=None,
        workflow_id=None,
    )


async def shown_inbox(core: Core, caller: OwnerCaller, agent_id: UUID) -> InboxView:
    return inbox_view(
        await inbox_settings.overview(core, caller.owner_id, agent_id), core.domain, caller.role
    )
