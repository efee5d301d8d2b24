"""Opening and closing a browser's session, by a one-time link or by a password."""

import unicodedata
from collections.abc import Sequence
from datetime import timedelta
from uuid import UUID

from attrs import evolve, frozen

from mailward.domain.accounts.identities import Credential, CredentialKind, Owner, OwnerCaller, token_hash
from mailward.domain.accounts.people import Member
from mailward.domain.addresses.spelling import normal_address
from mailward.domain.agents.events import Event, EventType
from mailward.domain.errors import BadArgument, Code, Refusal, TryLater, invalid
from mailward.domain.shared.text import storable
from mailward.domain.usecases.accounts.credentials import MAX_KEYS, authenticate, issue
from mailward.domain.usecases.accounts.owners import get_owner
from mailward.domain.usecases.shared.core import Core, Work, found
from mailward.domain.usecases.shared.throttle import forgive, throttle, uncount
from mailward.ports.passwords import Passwords
from mailward.ports.store import Not, OneOf, oldest

SESSION_LIFETIME = timedelta(days=30)
MIN_PASSWORD_LENGTH = 10
MAX_PASSWORD_LENGTH = 1_000
# How many accounts one address can sign in to with a password, besides its own.
MAX_MEMBERSHIPS = 10
FAILURES_PER_ACCOUNT = 10
FAILURES_PER_CLIENT = 30
FAILURE_WINDOW = timedelta(minutes=15)


@frozen
class Visitor:
    address: str
    # How its user will know this browser in their list of sessions.
    browser: str = ""


async def person_of_link(core: Core, token: str) -> Owner | Member:
    """Does not use the link up."""
    link = await _link(core, token)
    return await get_person(core, link.owner_id, link.member_id)


async def get_person(core: Core, owner_id: UUID, member_id: UUID | None) -> Owner | Member:
    if member_id is None:
        return await get_owner(core, owner_id)
    async with core.store.read() as reader:
        return found(await reader.first(Member, id=member_id, owner_id=owner_id), "member")


async def by_link(core: Core, token: str, visitor: Visitor) -> str:
    """The new session's token."""
    link = await _link(core, token)
    async with core.locked(link.owner_id) as work:
        if not await work.tx.delete(Credential, id=link.id):
            raise _spent_link()
        return await _open_session(work, await _locked_person(work, link.member_id), visitor, "link")


async def by_password(core: Core, passwords: Passwords, email: str, password: str, visitor: Visitor) -> str:
    """The new session's token. An unknown address is refused, and limited, just as a wrong password is.

    One address can be in several accounts, and the password then says which one is meant.
    """
    address, client = normal_address(storable(email).strip()) or "", f"signin-client:{visitor.address}"
    # Counted before the check, so that guesses made at once cannot pass the limit together.
    await throttle(core, client, FAILURES_PER_CLIENT, FAILURE_WINDOW)
    wrong = Refusal(Code.UNAUTHORIZED, "The email address or the password is wrong.")
    if (person := await _whose_password(core, passwords, address, password)) is None:
        raise wrong
    # Only this one use: signing in to one account must not buy more guesses at the others.
    await uncount(core, client)
    owner_id, member_id = (person.owner_id, person.id) if isinstance(person, Member) else (person.id, None)
    async with core.locked(owner_id) as work:
        current = await work.tx.get(Member, member_id) if member_id else work.owner
        if current is None or current.password_hash != person.password_hash:
            raise wrong
        return await _open_session(work, current, visitor, "password")


async def sign_out(core: Core, session: Credential) -> None:
    async with core.locked(session.owner_id) as work:
        await _close(work, [session])


async def set_password(core: Core, passwords: Passwords, caller: OwnerCaller, password: str) -> None:
    """The caller's own. It signs out their other browsers."""
    if len(password) > MAX_PASSWORD_LENGTH or len(_plain(password)) < MIN_PASSWORD_LENGTH:
        raise invalid("password", f"must have {MIN_PASSWORD_LENGTH} to {MAX_PASSWORD_LENGTH} characters")
    hashed = await passwords.hash(_plain(password))
    async with core.locked(caller.owner_id) as work:
        work.tx.save(evolve(await _locked_person(work, caller.member_id), password_hash=hashed))
        await _close(
            work, [each for each in await _sessions(work, caller.member_id) if each.actor != caller.actor]
        )
        work.audit(caller, "password.changed", None)


async def change_password(
    core: Core, passwords: Passwords, caller: OwnerCaller, current: str, password: str
) -> None:
    await require_password(core, passwords, caller, current)
    await set_password(core, passwords, caller, password)


async def require_password(core: Core, passwords: Passwords, caller: OwnerCaller, current: str) -> None:
    """An open browser alone is not enough to change how a person signs in."""
    person = await get_person(core, caller.owner_id, caller.member_id)
    if person.password_hash and not await _whose_password(core, passwords, person.email, current, person):
        raise BadArgument("current_password", "is wrong")


async def _whose_password(
    core: Core, passwords: Passwords, address: str, password: str, only: Owner | Member | None = None
) -> Owner | Member | None:
    account = f"signin-account:{token_hash(address)}"
    await throttle(core, account, FAILURES_PER_ACCOUNT, FAILURE_WINDOW)
    if len(password) > MAX_PASSWORD_LENGTH:
        return None
    people = await _with_password(core, address)
    # With nobody to try, one check is still made, so that the refusal takes as long.
    tried: Sequence[Owner | Member | None] = [only] if only else people
    for person in tried or [None]:
        if await passwords.verify(person.password_hash if person else None, _plain(password)):
            # Anybody can make a member of this address, whose sign-in must not clear the guesses at another.
            await (forgive if len(people) == 1 else uncount)(core, account)
            return person
    return None


async def _with_password(core: Core, address: str) -> list[Owner | Member]:
    """The owner first and then the oldest, so that nobody is displaced by a later namesake."""
    async with core.store.read() as reader:
        members = reader.find(Member, oldest(MAX_MEMBERSHIPS), email=address, password_hash=Not(None))
        return [*await reader.find(Owner, email=address, password_hash=Not(None)), *await members]


async def _locked_person(work: Work, member_id: UUID | None) -> Owner | Member:
    return await work.owned(Member, member_id, "member") if member_id else work.owner


async def _link(core: Core, token: str) -> Credential:
    try:
        return await authenticate(core, token.strip(), CredentialKind.SIGN_IN)
    except TryLater:
        raise
    except Refusal:
        raise _spent_link() from None


def _spent_link() -> Refusal:
    return Refusal(Code.UNAUTHORIZED, "This sign-in link has expired or was already used.")


async def _open_session(work: Work, person: Owner | Member, visitor: Visitor, method: str) -> str:
    member = person if isinstance(person, Member) else None
    member_id = member.id if member else None
    await _close(work, (await _sessions(work, member_id))[MAX_KEYS - 1 :])
    if member and member.joined_at is None:
        work.tx.save(evolve(member, joined_at=work.now, needs_sign_in=False))
    issued = issue(
        work, CredentialKind.BROWSER, name=visitor.browser, member_id=member_id, lifetime=SESSION_LIFETIME
    )
    caller = OwnerCaller(work.owner.id, issued.credential.actor, member.person if member else None)
    work.audit(caller, "browser.signed_in", issued.credential.id, f"by {method}")
    return issued.token


async def _close(work: Work, sessions: list[Credential]) -> None:
    if await work.tx.delete(
        Credential, id=OneOf([each.id for each in sessions]), kind=CredentialKind.BROWSER
    ):
        work.tx.emit(Event(work.owner.id, EventType.ACCESS_REVOKED, {}))


async def _sessions(work: Work, member_id: UUID | None) -> list[Credential]:
    """Newest first."""
    sessions = await work.tx.find(
        Credential, owner_id=work.owner.id, member_id=member_id, kind=CredentialKind.BROWSER
    )
    return sorted(sessions, key=lambda each: (each.created_at, each.id), reverse=True)


def _plain(password: str) -> str:
    """The same whichever keyboard composed its accents, and with or without a pasted line end."""
    return unicodedata.normalize("NFKC", storable(password)).strip()
