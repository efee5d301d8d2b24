"""A provider's URL, read so that a secret works as it was pasted. No error quotes any part of it."""

import re
from collections.abc import Mapping
from urllib.parse import unquote, urlsplit

from attrs import field, frozen

from mailward.domain.addresses.spelling import is_loopback
from mailward.domain.errors import Refusal, misconfigured

_SCHEME = re.compile(r"([a-zA-Z][a-zA-Z0-9+.-]{0,30})://")
# A question mark in a password does not start the options.
_OPTIONS = re.compile(r"\?(?=[a-zA-Z_]+=)")
_SERVER = re.compile(r"(?:\[([0-9a-fA-F:.]+)\]|((?:[\w-]{1,63}\.)*[\w-]{1,63}\.?))(?::([0-9]{1,5}))?/?")
_KEY = re.compile(r"[\w+/=.~-]+", re.ASCII)


@frozen
class Server:
    host: str
    port: int | None
    user: str
    password: str = field(repr=False)


@frozen
class ProviderUrl:
    """`scheme://body?name=value&...`. Percent escapes are decoded, and a plus stays a plus."""

    setting: str
    scheme: str
    body: str = field(repr=False)
    options: Mapping[str, str] = field(repr=False)

    @classmethod
    def parse(cls, text: str, setting: str) -> "ProviderUrl":
        text = text.strip()
        scheme = _SCHEME.match(text)
        if scheme is None or not text.isprintable():
            raise misconfigured(setting, "expected a URL on one line, such as smtp://HOST or resend://KEY.")
        body, *query = _OPTIONS.split(text[scheme.end() :], maxsplit=1)
        pairs = [pair.partition("=") for part in query for pair in part.split("&") if pair]
        options = {name.lower(): unquote(value).strip() for name, _, value in pairs}
        url = cls(setting, scheme[1].lower(), body, options)
        if len(options) < len(pairs):
            raise url.error("has the same option twice.")
        if not all(part.isprintable() for part in (unquote(body), *options.values())):
            raise url.error("has an escaped control character. Write a percent sign as %25.")
        return url

    def error(self, problem: str) -> Refusal:
        return misconfigured(self.setting, f"{self.scheme}:// {problem}")

    def allow(self, *names: str) -> None:
        if self.options.keys() - names:
            raise self.error(
                f"has an unknown option; it takes {', '.join(names) or 'none'}. "
                "Inside a secret, write ? as %3F and & as %26."
            )

    def required(self, name: str, what: str) -> str:
        if not self.options.get(name):
            raise self.error(f"needs the option {name}=, {what}.")
        return self.options[name]

    def choice(self, name: str, *values: str) -> str:
        """The first value is the default."""
        value = self.options.get(name, values[0]).lower()
        if value not in values:
            raise self.error(f"takes {name}={' or '.join(values)}.")
        return value

    def name(self, default: str) -> str:
        """What a source is called, in its webhook's path among other places."""
        name = self.options.get("name", default).lower()
        if "name" in self.options and not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,39}", name):
            raise self.error("takes up to 40 letters, digits and hyphens for name=.")
        return name

    def seconds(self, name: str, default: float) -> float:
        text = self.options.get(name)
        if text is None:
            return default
        if not re.fullmatch(r"[0-9]{1,7}(\.[0-9]+)?", text) or float(text) == 0:
            raise self.error(f"takes a number of seconds above zero for {name}=.")
        return float(text)

    def key(self, what: str, text: str | None = None) -> str:
        """The body, or the given text, as one API key or signing secret."""
        key = unquote(self.body).strip() if text is None else text
        if not _KEY.fullmatch(key):
            raise self.error(f"needs {what}, with no spaces or other text around it.")
        return key

    def pair(self, what: str) -> tuple[str, str]:
        first, _, second = self.body.partition(":")
        if not (first.strip() and second.strip()):
            raise self.error(f"needs {what}.")
        return unquote(first).strip(), unquote(second).strip()

    def server(self) -> Server:
        """`user:password@host:port`, where user and password may hold an @ of their own."""
        login, _, place = self.body.rpartition("@")
        user, _, password = login.partition(":")
        found = _SERVER.fullmatch(place)
        if found is None or not 0 < int(found[3] or 1) < 65536:
            raise self.error("needs HOST or HOST:PORT, after USER:PASSWORD@ if there is a login.")
        port = int(found[3]) if found[3] else None
        return Server((found[1] or found[2]).lower(), port, unquote(user), unquote(password))

    def endpoint(self, name: str, default: str) -> str:
        """An HTTP address that secrets may be sent to."""
        text = self.options.get(name, default).rstrip("/")
        if not is_private_channel(text):
            raise self.error(f"takes an https:// address for {name}= (http:// only on loopback).")
        return text


def is_private_channel(url: str) -> bool:
    if not re.fullmatch(r"[!-~]+", url):
        return False
    try:
        parts = urlsplit(url)
        if not parts.hostname or parts.port == 0 or "@" in parts.netloc:
            return False
        parts.hostname.encode("idna")
    except ValueError:
        return False
    return parts.scheme == "https" or (parts.scheme == "http" and is_loopback(parts.hostname))
