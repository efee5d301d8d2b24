"""Reading values as people type them. Each reader raises ValueError, and quotes nothing secret."""

import re
from collections.abc import Callable
from decimal import Decimal
from ipaddress import ip_network
from pathlib import Path
from urllib.parse import urlsplit

from attrs import fields_dict

from mailward.domain.addresses.spelling import normal_address, normal_domain
from mailward.domain.agents.network_guard import Network
from mailward.domain.money.budget import dollars
from mailward.domain.shared.limits import DOLLAR, MAX_AMOUNT, Limits

_THOUSANDS = re.compile(r"[1-9]\d{0,2}(?:[, ]\d{3}){1,6}(?:\.\d*)?")
_IN_MILLIONTHS = "Millionths of a dollar"
_SHORTEST_TOKEN = 16


def _ungrouped(text: str) -> str:
    text = text.strip().replace("_", "")
    return re.sub("[, ]", "", text) if _THOUSANDS.fullmatch(text) else text


def whole_number(least: int, most: int) -> Callable[[str], int]:
    def read(text: str) -> int:
        digits = _ungrouped(text)
        if not (digits.isdecimal() and len(digits) < 30 and least <= int(digits) <= most):
            raise ValueError(f"must be a whole number from {least} to {most}, not {text!r}")
        return int(digits)

    return read


read_amount = whole_number(0, MAX_AMOUNT)


def read_dollars(text: str) -> int:
    """In millionths. A comma before three digits groups thousands, and any other is a decimal point."""
    number = _ungrouped(text.lower().replace("usd", "").strip().strip("$")).replace(",", ".")
    try:
        amount = Decimal(number) * DOLLAR
        if 0 <= amount <= MAX_AMOUNT and amount == int(amount):
            return int(amount)
    except ArithmeticError:
        pass
    raise ValueError(f"must be an amount of dollars such as 2.50, with at most six decimals, not {text!r}")


def read_limit(name: str, text: str) -> int:
    return read_dollars(text) if _is_money(name) else read_amount(text)


def shown_limit(name: str, value: int) -> str:
    return dollars(value) if _is_money(name) else f"{value:,}"


def limit_meaning(name: str) -> str:
    return str(fields_dict(Limits)[name].metadata["meaning"]).replace(_IN_MILLIONTHS, "Dollars")


def _is_money(name: str) -> bool:
    return name.startswith("budget_")


def read_address(text: str) -> str:
    if address := normal_address(text):
        return address
    raise ValueError(f"must be an email address, not {text!r}")


def read_token(text: str) -> str:
    if len(text) < _SHORTEST_TOKEN or not re.fullmatch("[!-~]+", text):
        raise ValueError(f"must be at least {_SHORTEST_TOKEN} ASCII characters, with no space")
    return text


def read_database_url(text: str) -> str:
    """libpq would take the rest of such a password for the host or the port, and quote it in its error."""
    login, at, rest = text.partition("://")[2].partition("@")
    if "@" in rest.partition("?")[0] or (at and re.match("[^/?]*:[^/?]*/[^?]*$", login[:1000])):
        raise ValueError("in the user name and the password, write @ as %40 and / as %2F")
    return text


def read_domain(text: str) -> str:
    if domain := normal_domain(text.removeprefix("@")):
        return domain
    raise ValueError(f"must be a domain name such as agents.example.com, not {text!r}")


def read_domains(text: str) -> tuple[str, ...]:
    return tuple(map(read_domain, read_words(text)))


def read_origin(text: str) -> str:
    url = urlsplit(text)
    more = url.path.strip("/") or url.query or url.fragment or "@" in url.netloc
    if url.scheme not in ("http", "https") or not url.hostname or more or url.port == 0:
        raise ValueError("must be a URL with no path and no login, such as https://mail.example.com")
    return f"{url.scheme}://{url.netloc.lower()}".removesuffix(":443" if url.scheme == "https" else ":80")


def read_path(text: str) -> Path:
    return Path(text).expanduser().absolute()


def read_words(text: str) -> tuple[str, ...]:
    return tuple(text.replace(",", " ").split())


def read_urls(text: str) -> tuple[str, ...]:
    """A URL may have commas of its own, so only one before another URL parts them."""
    return tuple(filter(None, re.split(r",?\s[\s,]*|,(?=\w+://)|,$", text.strip().strip("\"'"))))


def read_networks(text: str) -> tuple[Network, ...]:
    return tuple(ip_network(word, strict=False) for word in read_words(text))


def read_relays(text: str) -> tuple[tuple[Network, str], ...]:
    pairs = [word.partition("=") for word in read_words(text)]
    if not all(name for _, _, name in pairs):
        raise ValueError("each entry must be NETWORK=AUTHSERV-ID, such as 192.0.2.0/24=mx.example.com")
    return tuple((ip_network(network, strict=False), name.lower()) for network, _, name in pairs)


def one_of(*choices: str) -> Callable[[str], str]:
    def read(text: str) -> str:
        if text.lower() not in choices:
            raise ValueError(f"must be one of {', '.join(choices)}, not {text!r}")
        return text.lower()

    return read
