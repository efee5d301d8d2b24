"""Email addresses and domains in the one spelling that we compare."""

import re
import unicodedata
from base64 import b32encode
from collections.abc import Sequence
from email.utils import getaddresses
from ipaddress import ip_address

import idna

MAX_ADDRESS_LENGTH = 254
_DOMAIN = re.compile(r"(?!-)[a-z0-9_-]{1,63}(?:\.(?!-)[a-z0-9_-]{1,63})*")
_BRACKETED = re.compile(r"<([^<>]*)>")
_LOCAL_PART = re.compile(r'[^\s\x00-\x1f\x7f"(),:;<>@\[\\\]]+|"[^\x00-\x1f\x7f"\\<>]+"')


def normal_domain(text: str) -> str | None:
    """Lower-case ASCII (RFC 5890), or None if this is no domain name."""
    domain = text.strip().removesuffix(".").lower()
    if len(domain) > MAX_ADDRESS_LENGTH:
        return None
    if not domain.isascii():
        try:
            domain = idna.encode(domain, uts46=True).decode()
        except UnicodeError:
            return None
    return domain if _DOMAIN.fullmatch(domain) else None


def normal_address(text: str) -> str | None:
    """Lower case with an ASCII domain, or None if this is not exactly one bare address."""
    local_part, _, rest = text.strip().rpartition("@")
    domain = normal_domain(rest)
    if domain is None or len(text) > MAX_ADDRESS_LENGTH or not _LOCAL_PART.fullmatch(local_part):
        return None
    return f"{unicodedata.normalize('NFC', local_part.lower())}@{domain}"


def domain_of(address: str) -> str:
    return address.rpartition("@")[2]


def without_tag(address: str) -> str:
    local_part, _, domain = address.rpartition("@")
    return f"{local_part.partition('+')[0] or local_part}@{domain}"


def spellings(recipient: str, own_domain: str) -> tuple[str, ...]:
    """The addresses under which to look for an envelope recipient, best first."""
    # RFC 5321 4.5.1: postmaster needs no domain.
    bare_postmaster = recipient.strip().lower() == "postmaster"
    address = normal_address(f"postmaster@{own_domain}" if bare_postmaster else recipient)
    return () if address is None else tuple(dict.fromkeys((address, without_tag(address))))


def bare_addresses(written: Sequence[str]) -> tuple[str, ...]:
    """Recipients as people write them, with names, brackets and commas. A lone string is one entry."""
    addresses: list[str] = []
    for text in [written] if isinstance(written, str) else written:
        if normal_address(text):
            addresses.append(text)
        else:
            # An unquoted name can hold anything, so brackets count first.
            found = _BRACKETED.findall(text) + [
                each for _, each in getaddresses([_BRACKETED.sub("<>", text)])
            ]
            addresses += [each.removeprefix("mailto:") for each in found if "@" in each] or [text]
    return tuple(addresses)


def random_slug(entropy: bytes) -> str:
    """The hyphen keeps it apart from every custom slug."""
    return "agent-" + b32encode(entropy).decode().lower().rstrip("=")


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
