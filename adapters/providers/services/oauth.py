"""OAuth 2.0 access tokens for a mailbox (RFC 6749, sections 4.4 and 6)."""

import asyncio
from base64 import urlsafe_b64encode
from collections.abc import Mapping
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from time import monotonic
from urllib.parse import urlencode

from cryptography.fernet import Fernet, InvalidToken

from mailward.adapters.providers.payloads import Json
from mailward.adapters.providers.urls import ProviderUrl, Server
from mailward.adapters.providers.web import Call, exchange
from mailward.domain.errors import TryLater
from mailward.domain.shared.text import one_line
from mailward.ports.sources import Checkpoints

_REQUEST_SECONDS = 20.0
# Well within the hour for which Google and Microsoft give a token.
_KEPT_SECONDS = 300


async def request_tokens(token_url: str, fields: Mapping[str, str]) -> Json:
    """Empty fields are left out. Raises TryLater with the server's own explanation."""
    body = urlencode({name: value for name, value in fields.items() if value}).encode()
    headers = {"Content-Type": "application/x-www-form-urlencoded"}
    answer = await exchange(Call("POST", token_url, headers, body), _REQUEST_SECONDS)
    if answer.ok and answer.json["access_token"].text:
        return answer.json
    said = f"{answer.json['error'].text} {answer.json['error_description'].text}"
    for name in ("client_secret", "refresh_token"):
        said = said.replace(fields[name], "[secret]") if fields.get(name) else said
    advice = " `mailward oauth` gets a new token." if said.startswith("invalid_grant") else ""
    raise TryLater(f"The OAuth server gave no token (HTTP {answer.status} {one_line(said, 250)}).{advice}")


class Tokens:
    """Access tokens, by whichever way the URL's options name."""

    OPTIONS = ("token", "token_file", "token_url", "client_id", "client_secret", "refresh_token", "scope")

    @classmethod
    def of(cls, url: ProviderUrl, server: Server) -> "Tokens | None":
        """None for a login by password, or no login."""
        if url.options.keys() & cls.OPTIONS and (server.password or not server.user):
            raise url.error(
                "takes a password or the OAuth options, not both."
                if server.password
                else "needs USER@ for OAuth."
            )
        return cls(url) if server.user and not server.password else None

    def __init__(self, url: ProviderUrl) -> None:
        self._options = url.options
        self._kept, self._kept_until = "", 0.0
        self._renewing = asyncio.Lock()
        if sum(bool(url.options.get(name)) for name in ("token", "token_file", "token_url")) != 1:
            raise url.error("needs USER:PASSWORD@, or USER@ with one of token=, token_file= and token_url=.")
        if url.options.get("token_url"):
            url.endpoint("token_url", "")
            url.required("client_id", "the OAuth application's id")
            if not url.options.get("refresh_token"):
                url.required("client_secret", "unless it has refresh_token=")

    async def recent(self, checkpoints: Checkpoints | None) -> str:
        """For many short connections, which share a token."""
        async with self._renewing:
            if monotonic() >= self._kept_until or "token_url" not in self._options:
                self._kept, self._kept_until = await self.fresh(checkpoints), monotonic() + _KEPT_SECONDS
            return self._kept

    def forget(self) -> None:
        """After a refused login."""
        self._kept_until = 0.0

    async def fresh(self, checkpoints: Checkpoints | None) -> str:
        if file := self._options.get("token_file"):
            try:
                return Path(file).read_text(encoding="utf-8-sig").strip()
            except OSError as error:
                raise TryLater(f"Cannot read the file in token_file=: {error.strerror}.") from None
        if token := self._options.get("token"):
            return token
        if configured := self._options.get("refresh_token"):
            return await self._refresh(configured, checkpoints)
        return (await self._grant(grant_type="client_credentials"))[0]

    async def _refresh(self, configured: str, checkpoints: Checkpoints | None) -> str:
        """A provider may retire the refresh token for a new one, which must outlive a restart."""
        key = f"oauth:{sha256(b'name:' + configured.encode()).hexdigest()}"
        # Sealed with the configured token, so that a copy of the database does not open the mailbox.
        seal = Fernet(urlsafe_b64encode(sha256(b"seal:" + configured.encode()).digest()))
        latest = configured
        if checkpoints:
            with suppress(InvalidToken):
                latest = seal.decrypt(await checkpoints.recall(key) or "").decode()
        access, renewed = await self._grant(grant_type="refresh_token", refresh_token=latest)
        if checkpoints and renewed and renewed != latest:
            await checkpoints.remember(key, seal.encrypt(renewed.encode()).decode())
        return access

    async def _grant(self, **fields: str) -> tuple[str, str]:
        client = {name: self._options.get(name, "") for name in ("client_id", "client_secret", "scope")}
        grant = await request_tokens(self._options["token_url"], fields | client)
        return grant["access_token"].text, grant["refresh_token"].text
