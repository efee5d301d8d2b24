"""Opening and closing a browser's session, by a one-time link or by a password."""

import unicodedata
from datetime import timedelta

from attrs import evolve, frozen

from mailward.domain.accounts.identities import Credential, CredentialKind, Owner, OwnerCaller, token_hash
from mailward.domain.addresses.spelling import normal_address
from mailward.domain.agents.events import Event, EventType
from mailward.domain.errors import BadArgument, Code, Refusal, TryLater, invalid
from mailward.domain.shared.text import storable
from mailward.domain.usecases.accounts.credentials import MAX_KEYS, authenticate, issue
from mailward.domain.usecases.accounts.owners import get_owner
from mailward.domain.usecases.shared.core import Core, Work
from mailward.domain.usecases.shared.throttle import forgive, throttle, uncount
from mailward.ports.passwords import Passwords
from mailward.ports.store import OneOf

SESSION_LIFETIME = timedelta(days=30)
MIN_PASSWORD_LENGTH = 10
MAX_PASSWORD_LENGTH = 1_000
FAILURES_PER_ACCOUNT = 10
FAILURES_PER_CLIENT = 30
FAILURE_WINDOW = timedelta(minutes=15)


@frozen
class Visitor:
    address: str
    # How the owner will know this browser in their list of sessions.
    browser: str = ""


async def owner_of_link(core: Core, token: str) -> Owner:
    """Does not use the link up."""
    return await get_owner(core, (await _link(core, token)).owner_id)


async def by_link(core: Core, token: str, visitor: Visitor) -> str:
    """The new session's token."""
    link = await _link(core, token)
    async with core.locked(link.owner_id) as work:
        if not await work.tx.delete(Credential, id=link.id):
            raise _spent_link()
        return await _open_session(work, visitor, "link")


async def by_password(core: Core, passwords: Passwords, email: str, password: str, visitor: Visitor) -> str:
    """The new session's token. An unknown address is refused, and limited, just as a wrong password is."""
    address, client = normal_address(storable(email).strip()) or "", f"signin-client:{visitor.address}"
    # Counted before the check, so that guesses made at once cannot pass the limit together.
    await throttle(core, client, FAILURES_PER_CLIENT, FAILURE_WINDOW)
    async with core.store.read() as reader:
        owner = await reader.first(Owner, email=address)
    wrong = Refusal(Code.UNAUTHORIZED, "The email address or the password is wrong.")
    if (
        not await _matches(core, passwords, address, owner.password_hash if owner else None, password)
        or not owner
    ):
        raise wrong
    # Only this one use: signing in to one account must not buy more guesses at the others.
    await uncount(core, client)
    async with core.locked(owner.id) as work:
        if work.owner.password_hash != owner.password_hash:
            raise wrong
        return await _open_session(work, visitor, "password")


async def sign_out(core: Core, session: Credential) -> None:
    async with core.locked(session.owner_id) as work:
        await _close(work, [session])


async def set_password(core: Core, passwords: Passwords, caller: OwnerCaller, password: str) -> None:
    """Signs out every browser but the caller's."""
    if len(password) > MAX_PASSWORD_LENGTH or len(_plain(password)) < MIN_PASSWORD_LENGTH:
        raise invalid("password", f"must have {MIN_PASSWORD_LENGTH} to {MAX_PASSWORD_LENGTH} characters")
    hashed = await passwords.hash(_plain(password))
    async with core.locked(caller.owner_id) as work:
        work.tx.save(evolve(work.owner, password_hash=hashed))
        await _close(work, [each for each in await _sessions(work) if each.actor != caller.actor])
        work.audit(caller, "password.changed", None)


async def change_password(
    core: Core, passwords: Passwords, caller: OwnerCaller, current: str, password: str
) -> None:
    """An open browser alone is not enough to replace a password."""
    owner = await get_owner(core, caller.owner_id)
    if owner.password_hash and not await _matches(core, passwords, owner.email, owner.password_hash, current):
        raise BadArgument("current_password", "is wrong")
    await set_password(core, passwords, caller, password)


async def _matches(core: Core, passwords: Passwords, address: str, stored: str | None, password: str) -> bool:
    account = f"signin-account:{token_hash(address)}"
    await throttle(core, account, FAILURES_PER_ACCOUNT, FAILURE_WINDOW)
    if len(password) > MAX_PASSWORD_LENGTH or not await passwords.verify(stored, _plain(password)):
        return False
    await forgive(core, account)
    return True


async def _link(core: Core, token: str) -> Credential:
    try:
        return await authenticate(core, token.strip(), CredentialKind.SIGN_IN)
    except TryLater:
        raise
    except Refusal:
        raise _spent_link() from None


def _spent_link() -> Refusal:
    return Refusal(Code.UNAUTHORIZED, "This sign-in link has expired or was already used.")


async def _open_session(work: Work, visitor: Visitor, method: str) -> str:
    await _close(work, (await _sessions(work))[MAX_KEYS - 1 :])
    issued = issue(work, CredentialKind.BROWSER, name=visitor.browser, lifetime=SESSION_LIFETIME)
    caller = OwnerCaller(work.owner.id, issued.credential.actor)
    work.audit(caller, "browser.signed_in", issued.credential.id, f"by {method}")
    return issued.token


async def _close(work: Work, sessions: list[Credential]) -> None:
    if await work.tx.delete(
        Credential, id=OneOf([each.id for each in sessions]), kind=CredentialKind.BROWSER
    ):
        work.tx.emit(Event(work.owner.id, EventType.ACCESS_REVOKED, {}))


async def _sessions(work: Work) -> list[Credential]:
    """Newest first."""
    sessions = await work.tx.find(Credential, owner_id=work.owner.id, kind=CredentialKind.BROWSER)
    return sorted(sessions, key=lambda each: (each.created_at, each.id), reverse=True)


def _plain(password: str) -> str:
    """The same whichever keyboard composed its accents, and with or without a pasted line end."""
    return unicodedata.normalize("NFKC", storable(password)).strip()
