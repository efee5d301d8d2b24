"""An account's people, as callers give and see them."""

from datetime import datetime
from uuid import UUID

from attrs import field, frozen

from mailward.domain.accounts.people import Member, MemberRole, Role
from mailward.domain.addresses.spelling import MAX_ADDRESS_LENGTH
from mailward.domain.shared.wire import spec
from mailward.domain.usecases.team.members import Invited
from mailward.entrypoints.views.accounts import sign_in_link
from mailward.entrypoints.views.projection import view

# Where an invitation leads, since a password is the way back in.
ACCOUNT_PAGE = "/account"


@frozen
class NewMember:
    email: str = field(metadata=spec(most=MAX_ADDRESS_LENGTH))
    role: MemberRole


@frozen
class MemberView:
    id: UUID
    email: str
    role: Role
    created_at: datetime
    joined_at: datetime | None = field(metadata=spec("When they first signed in with a browser."))


@frozen
class Invitation(MemberView):
    url: str = field(metadata=spec("Signs them in once. Shown only now."))
    expires_at: datetime | None


@frozen
class AddedMember:
    member_id: UUID
    token: str | None


def member_view(member: Member) -> MemberView:
    return view(MemberView, member)


def invitation(invited: Invited, base_url: str) -> Invitation:
    url = f"{sign_in_link(base_url, invited.link.token)}&next={ACCOUNT_PAGE}"
    return view(Invitation, invited.member, url=url, expires_at=invited.link.credential.expires_at)
