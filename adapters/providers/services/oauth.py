"""OAuth 2.0 access tokens for a mailbox (RFC 6749, sections 4.4 and 6)."""

from base64 import urlsafe_b64encode
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from urllib.parse import urlencode

from cryptography.fernet import Fernet, InvalidToken

from mailward.adapters.providers.urls import ProviderUrl
from mailward.adapters.providers.web import Call, fetch
from mailward.domain.errors import TryLater
from mailward.ports.sources import Sink


class Tokens:
    """Asked at each connection, so a token that expired is replaced when the server hangs up."""

    OPTIONS = ("token", "token_file", "token_url", "client_id", "client_secret", "refresh_token", "scope")

    def __init__(self, url: ProviderUrl) -> None:
        self._options = url.options
        if sum(bool(url.options.get(name)) for name in ("token", "token_file", "token_url")) != 1:
            raise url.error("needs USER:PASSWORD@, or USER@ with one of token=, token_file= and token_url=.")
        if url.options.get("token_url"):
            url.endpoint("token_url", "")
            url.required("client_id", "the OAuth application's id")
            if not url.options.get("refresh_token"):
                url.required("client_secret", "unless it has refresh_token=")

    async def current(self, sink: Sink) -> str:
        if file := self._options.get("token_file"):
            return Path(file).read_text(encoding="utf-8-sig").strip()
        if token := self._options.get("token"):
            return token
        if configured := self._options.get("refresh_token"):
            return await self._refresh(configured, sink)
        return (await self._grant(grant_type="client_credentials"))[0]

    async def _refresh(self, configured: str, sink: Sink) -> str:
        """A provider may retire the refresh token for a new one, which must outlive a restart."""
        key = f"oauth:{sha256(b'name:' + configured.encode()).hexdigest()}"
        # Sealed with the configured token, so that a copy of the database does not open the mailbox.
        seal = Fernet(urlsafe_b64encode(sha256(b"seal:" + configured.encode()).digest()))
        latest = configured
        with suppress(InvalidToken):
            latest = seal.decrypt(await sink.recall(key) or "").decode()
        access, renewed = await self._grant(grant_type="refresh_token", refresh_token=latest)
        if renewed and renewed != latest:
            await sink.remember(key, seal.encrypt(renewed.encode()).decode())
        return access

    async def _grant(self, **fields: str) -> tuple[str, str]:
        client = {name: self._options.get(name) for name in ("client_id", "client_secret", "scope")}
        body = urlencode(fields | {name: value for name, value in client.items() if value}).encode()
        headers = {"Content-Type": "application/x-www-form-urlencoded"}
        grant = (await fetch(Call("POST", self._options["token_url"], headers, body), "an OAuth token")).json
        if not grant["access_token"].text:
            raise TryLater("The OAuth server gave no access token.")
        return grant["access_token"].text, grant["refresh_token"].text
