"""Where a model is served, and which key goes there."""

import ipaddress
import re
from collections.abc import Mapping
from urllib.parse import SplitResult, parse_qsl, urlsplit

from attrs import field, frozen

from mailward.domain.addresses.spelling import is_loopback
from mailward.domain.errors import misconfigured

URL_SETTING = "MAILWARD_MODEL_URL"
KEY_SETTING = "MAILWARD_MODEL_KEY"
_OLLAMA_PORT = 11434
_PLACEHOLDER_LENGTH = len("ollama")


@frozen
class Endpoint:
    # The folder that holds `models` and `chat/completions`, `responses` or `messages`.
    url: str = field(repr=False)
    query: dict[str, str] = field(repr=False)
    key: str | None = field(repr=False)
    key_setting: str
    host: str
    is_vendor: bool
    # Headers that the SDK would add from the environment, though they are meant for another server.
    omitted_headers: tuple[str, ...]

    @property
    def shown(self) -> str:
        """Without a password."""
        parts = urlsplit(self.url)
        return parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()

    @property
    def secrets(self) -> list[str]:
        """What a server's error must not be seen to repeat. A short placeholder is no secret."""
        given = (self.key, urlsplit(self.url).password, *self.query.values())
        return [secret for secret in given if secret and len(secret) > _PLACEHOLDER_LENGTH]

    @property
    def is_loopback(self) -> bool:
        return is_loopback(self.host)


def endpoint(vendor: str, url: str | None, key: str | None, environment: Mapping[str, str]) -> Endpoint:
    """The SDK's key variable goes only to the vendor, or to the server in the SDK's URL variable."""
    own_host = f"api.{vendor}.com"
    url_variable, key_variable = f"{vendor.upper()}_BASE_URL", f"{vendor.upper()}_API_KEY"
    typed = url or environment.get(url_variable, "").strip() or own_host
    parts = _parsed(typed, URL_SETTING if url else url_variable)
    is_vendor = parts.scheme == "https" and f".{parts.hostname}".endswith(f".{own_host}")
    is_ambient, key_setting = is_vendor or not url, KEY_SETTING
    if not key and is_ambient:
        key, key_setting = environment.get(key_variable, "").strip(), key_variable
    if not key and is_vendor:
        raise misconfigured(key_variable, f"{own_host} needs a key. Set this or {KEY_SETTING}.")
    if key and not re.fullmatch("[ -~]+", key):
        raise misconfigured(key_setting, "the key holds a line break or a character that is not ASCII.")
    base = f"{parts.scheme}://{parts.netloc}{_api_path(vendor, parts)}"
    query = dict(parse_qsl(parts.query))
    return Endpoint(
        url=base,
        query=query,
        key=key or None,
        key_setting=key_setting,
        host=parts.hostname or "",
        is_vendor=is_vendor,
        omitted_headers=() if is_ambient else _ambient_headers(vendor, environment),
    )


def _ambient_headers(vendor: str, environment: Mapping[str, str]) -> tuple[str, ...]:
    lines = environment.get(f"{vendor.upper()}_CUSTOM_HEADERS", "").splitlines()
    names = ["OpenAI-Organization", "OpenAI-Project", *(line.partition(":")[0].strip() for line in lines)]
    return tuple(name for name in names if name and name.lower() != "authorization")


def _parsed(url: str, setting: str) -> SplitResult:
    try:
        parts = urlsplit(url if "://" in url else f"//{url}")
        host = parts.hostname or ""
        if not parts.scheme:
            address = _address(host)
            nearby = (
                address.is_private if address else "." not in host or host.endswith((".local", ".internal"))
            )
            parts = parts._replace(scheme="http" if nearby and parts.port != 443 else "https")
        named = _address(host) or re.fullmatch(rb"[\w.-]+", host.encode("idna"))
        if parts.scheme in ("http", "https") and named and parts.port != 0 and url.isprintable():
            return parts
    except ValueError:
        pass
    raise misconfigured(setting, "write it as a URL such as http://localhost:11434/v1.")


def _api_path(vendor: str, parts: SplitResult) -> str:
    path = (
        parts.path.rstrip("/")
        .removesuffix("/chat/completions")
        .removesuffix("/messages")
        .removesuffix("/responses")
    )
    if not path or (parts.port == _OLLAMA_PORT and path.startswith("/api")):
        return "/v1"
    # Anthropic's clients add /v1 to any base. OpenAI's add nothing, and other services use other paths.
    return f"{path.removesuffix('/v1')}/v1" if vendor == "anthropic" else path


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None
