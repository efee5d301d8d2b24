"""Getting a mailbox's first refresh token: the authorization code grant with PKCE (RFC 6749, RFC 7636)."""

import secrets
from base64 import urlsafe_b64encode
from hashlib import sha256
from urllib.parse import parse_qsl, quote, urlencode

from attrs import field, frozen

from mailward.adapters.providers.services.oauth import request_tokens
from mailward.adapters.providers.urls import is_private_channel
from mailward.domain.errors import invalid
from mailward.domain.shared.text import one_line

# Nothing listens there. The person copies the address, so the browser can be on another machine.
REDIRECT = "http://localhost"


@frozen
class MailService:
    auth_url: str
    token_url: str
    scope: str
    imap_host: str
    smtp_url: str
    # What makes it give a refresh token.
    extras: tuple[tuple[str, str], ...] = ()


SERVICES = {
    "google": MailService(
        "https://accounts.google.com/o/oauth2/v2/auth",
        "https://oauth2.googleapis.com/token",
        "https://mail.google.com/",
        "imap.gmail.com",
        "smtps://{user}@smtp.gmail.com",
        (("access_type", "offline"), ("prompt", "consent")),
    ),
    "microsoft": MailService(
        "https://login.microsoftonline.com/{tenant}/oauth2/v2.0/authorize",
        "https://login.microsoftonline.com/{tenant}/oauth2/v2.0/token",
        "offline_access https://outlook.office.com/IMAP.AccessAsUser.All https://outlook.office.com/SMTP.Send",
        "outlook.office365.com",
        "smtp://{user}@smtp.office365.com",
    ),
}


@frozen
class Consent:
    service: MailService
    address: str
    tenant: str
    client_id: str
    client_secret: str = field(repr=False)
    _token_url: str | None = None
    _state: str = field(factory=secrets.token_urlsafe, init=False, repr=False)
    _verifier: str = field(factory=secrets.token_urlsafe, init=False, repr=False)

    def __attrs_post_init__(self) -> None:
        if not is_private_channel(self.token_url):
            raise invalid("--token-url", "must be an https:// address.")

    @property
    def token_url(self) -> str:
        return self._token_url or self.service.token_url.format(tenant=quote(self.tenant, safe=""))

    @property
    def link(self) -> str:
        """Where the person signs in and agrees."""
        query = {
            "response_type": "code",
            "client_id": self.client_id,
            "redirect_uri": REDIRECT,
            "scope": self.service.scope,
            "login_hint": self.address,
            "state": self._state,
            "code_challenge": urlsafe_b64encode(sha256(self._verifier.encode()).digest())
            .decode()
            .rstrip("="),
            "code_challenge_method": "S256",
            **dict(self.service.extras),
        }
        return f"{self.service.auth_url.format(tenant=quote(self.tenant, safe=''))}?{urlencode(query)}"

    async def settings(self, landed_on: str) -> dict[str, str]:
        """The two settings for the mailbox, from the address at which the browser ended."""
        client = {"client_id": self.client_id, "client_secret": self.client_secret}
        proof = {"code": self._code(landed_on), "code_verifier": self._verifier, "redirect_uri": REDIRECT}
        grant = await request_tokens(self.token_url, {"grant_type": "authorization_code", **client, **proof})
        if not (token := grant["refresh_token"].text):
            raise invalid("The answer", "has no refresh token. Allow the application offline access.")
        given = {"token_url": self.token_url, **client, "refresh_token": token}
        options = "&".join(f"{name}={_escaped(value)}" for name, value in given.items() if value)
        user = _escaped(self.address)
        return {
            "MAILWARD_SOURCES": f"imaps://{user}@{self.service.imap_host}?inbox={user}&{options}",
            "MAILWARD_TRANSPORT": f"{self.service.smtp_url.format(user=user)}?{options}",
        }

    def _code(self, landed_on: str) -> str:
        answer = dict(parse_qsl(landed_on.strip(" \t\r\n'\"<>").partition("?")[2].partition("#")[0]))
        if "error" in answer:
            raise invalid("The sign-in", one_line(answer.get("error_description") or answer["error"], 400))
        if "code" not in answer:
            raise invalid("The address", f"has no code. Copy all of it, from {REDIRECT} on.")
        if answer.get("state") != self._state:
            raise invalid("The address", "comes from another sign-in. Use the link above.")
        return answer["code"]


def _escaped(value: str) -> str:
    return quote(value, safe="/:@")
