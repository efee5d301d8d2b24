"""An AWS account in one region, and its signature on a request (Signature Version 4)."""

import hmac
import re
from datetime import UTC, datetime
from hashlib import sha256
from urllib.parse import unquote

from attrs import evolve, field, frozen
from yarl import URL

from mailward.adapters.providers.urls import ProviderUrl
from mailward.adapters.providers.web import Call


@frozen
class Aws:
    region: str
    key_id: str
    secret: str = field(repr=False)
    _url: ProviderUrl

    @classmethod
    def of(cls, url: ProviderUrl, *, needs_key: bool) -> "Aws":
        login, _, region = url.body.rpartition("@")
        key_id, _, secret = map(unquote, login.partition(":"))
        region = region.removesuffix("/").lower()
        if not re.fullmatch(r"[a-z]{2,4}(-[a-z]+){1,2}-[0-9]", region) or (needs_key and not login):
            raise url.error("needs ACCESS_KEY_ID:SECRET_ACCESS_KEY@REGION, with a region such as eu-west-1.")
        if login:
            key_id, secret = url.key("an access key id", key_id), url.key("a secret access key", secret)
        return cls(region, key_id, secret, url)

    def endpoint(self, service: str) -> str:
        return self._url.endpoint("api", f"https://{service}.{self.region}.amazonaws.com")

    def sign(self, call: Call, service: str) -> Call:
        """For a request with no query, whose path is percent-encoded once."""
        url, now = URL(call.url, encoded=True), f"{datetime.now(UTC):%Y%m%dT%H%M%SZ}"
        body_hash = sha256(call.body if isinstance(call.body, bytes) else b"").hexdigest()
        added = {
            "host": url.host_port_subcomponent or "",
            "x-amz-date": now,
            "x-amz-content-sha256": body_hash,
        }
        headers = dict(
            sorted(({name.lower(): value for name, value in call.headers.items()} | added).items())
        )
        names = ";".join(headers)
        listed = "".join(f"{name}:{value}\n" for name, value in headers.items())
        canonical = "\n".join((call.method, url.raw_path, "", listed, names, body_hash))
        scope = f"{now[:8]}/{self.region}/{service}/aws4_request"
        statement = f"AWS4-HMAC-SHA256\n{now}\n{scope}\n{sha256(canonical.encode()).hexdigest()}"
        key = f"AWS4{self.secret}".encode()
        for part in (*scope.split("/"), statement):
            key = hmac.digest(key, part.encode(), "sha256")
        proof = f"Credential={self.key_id}/{scope}, SignedHeaders={names}, Signature={key.hex()}"
        return evolve(call, headers=headers | {"authorization": f"AWS4-HMAC-SHA256 {proof}"})
