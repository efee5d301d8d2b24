"""Whom an inbox trusts. A pattern is an address, `*@domain`, or `*`."""

import re
from collections.abc import Collection, Iterable, Iterator

from mailward.domain.addresses.spelling import domain_of, normal_address, normal_domain
from mailward.domain.addresses.suffixes import has_known_ending
from mailward.domain.errors import invalid

ANYONE = "*"
MAX_PATTERNS = 5_000
MAX_LINE_LENGTH = 100_000

_QUOTED_NAME_OR_COMMENT = re.compile(r'"[^"]*"(?!@)|\([^()]*\)')
_BRACKETED = re.compile(r"<([^<>]*)>")


def parse_patterns(entries: Iterable[str]) -> tuple[str, ...]:
    """Takes entries as people type or paste them: lists, display names, `@domain`, a bare domain."""
    patterns: dict[str, None] = {}
    for entry in entries:
        for line in entry.splitlines():
            for word in _words(line):
                patterns[_pattern(word)] = None
                if len(patterns) > MAX_PATTERNS:
                    raise invalid("allowlist", f"must have at most {MAX_PATTERNS:,} entries")
    return tuple(patterns)


def matching_pattern(patterns: Collection[str], address: str) -> str | None:
    """The most specific one."""
    return next((each for each in (address, f"*@{domain_of(address)}", ANYONE) if each in patterns), None)


def _words(line: str) -> Iterator[str]:
    if len(line) > MAX_LINE_LENGTH:
        raise invalid("allowlist", f"must have at most {MAX_LINE_LENGTH:,} characters on a line")
    for group in re.split("[;；]", _QUOTED_NAME_OR_COMMENT.sub(" ", line.replace("\ufeff", ""))):
        parts = [part.strip() for part in re.split("[,，、]", group)]
        for part, following in zip(parts, [*parts[1:], ""], strict=True):
            if len(pieces := _BRACKETED.split(part)) > 1:
                # Outside the brackets stand display names, and perhaps more addresses.
                for at, piece in enumerate(pieces):
                    yield from (
                        [piece.strip()] if at % 2 else (word for word in piece.split() if "@" in word[1:-1])
                    )
            elif not (_is_name(part) and "<" in following):  # Outlook's `Last, First <address>`
                yield from _spaced(part)


def _spaced(part: str) -> list[str]:
    """An address that has lost its @ must not pass for two domains."""
    words = part.split()
    if len(words) > 1 and not all("@" in word for word in words):
        advice = "Write it with its @ and no spaces, and put commas between entries"
        raise invalid("allowlist", f"{part[:100]!r} is not an address. {advice}.")
    return words


def _is_name(part: str) -> bool:
    return not any(mark in part for mark in "@*.")


def _pattern(typed: str) -> str:
    word = typed.lower().removeprefix("mailto:")
    if word in (ANYONE, "*@*"):
        return ANYONE
    local_part, _, rest = word.rpartition("@")
    if local_part in ("", "*"):
        domain = normal_domain(rest)
        # A bare john.smith is half of an address. With an @ in front, a domain was surely meant.
        if domain and "." in domain and ("@" in word or has_known_ending(domain)):
            return f"*@{domain}"
    elif "*" not in local_part and (address := normal_address(word)):
        return address
    raise invalid("allowlist", f"{typed[:100]!r} is not an address, a domain or *")


def can_be_allowed(sender: str) -> bool:
    """Whether the address can stand as its own pattern. A sender called *@example.com must not."""
    return bool(sender) and "*" not in sender and '"' not in sender
