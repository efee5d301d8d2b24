"""Custom addresses: which names can be bought, and what an inbox remembers of its old ones."""

import re
from collections.abc import Collection, Sequence
from datetime import datetime
from enum import StrEnum
from uuid import UUID

from attrs import frozen

from mailward.domain.addresses.reserved_names import (
    PLATFORM_NAMES,
    PROFANE_PARTS,
    PROFANE_WORDS,
    PROTECTED_BRANDS,
    ROLES,
)

HISTORY_LENGTH = 10
SLUG_RULE = "8 to 32 letters, digits and single underscores, starting with a letter"

_SLUG = re.compile(r"(?!.*__)[a-z][a-z0-9_]{7,31}")
_DIGITS_AS_LETTERS = str.maketrans("013457", "oieast")


class Unavailable(StrEnum):
    INVALID = "invalid"
    RESERVED = "reserved"
    TAKEN = "taken"


@frozen
class RetiredAddress:
    slug: str
    inbox_id: UUID
    is_custom: bool
    retired_at: datetime


@frozen
class AddressRight:
    """The inbox has held this slug, so it never pays for it again. This does not hold the name."""

    id: UUID
    inbox_id: UUID


@frozen
class HeldName:
    """A paid name of a deleted inbox. Only its owner can have it again, and for nothing."""

    slug: str
    owner_id: UUID
    held_at: datetime


def pushed_out(history: Sequence[RetiredAddress], taking: str | None = None) -> list[RetiredAddress]:
    """What leaves the history, and so is free for anybody, when the inbox next changes its address."""
    others = [old for old in history if old.slug != taking]
    return sorted(others, key=lambda old: old.retired_at, reverse=True)[HISTORY_LENGTH - 1 :]


def typed_slug(text: str) -> str:
    return text.strip().lower() if text.isascii() else text.strip()


def objection(slug: str, also_reserved: Collection[str]) -> Unavailable | None:
    if not _SLUG.fullmatch(slug):
        return Unavailable.INVALID
    # post_master, postmaster2 and p0stmaster all read as postmaster.
    readings = {slug, slug.rstrip("0123456789_"), slug.translate(_DIGITS_AS_LETTERS)}
    joined = {reading.replace("_", "") for reading in readings}
    words = {word for reading in readings for word in reading.split("_")}
    operators = {re.sub("[^a-z0-9]", "", name.lower()) for name in also_reserved}
    reserved = (
        joined & (ROLES | PLATFORM_NAMES | PROTECTED_BRANDS | operators)
        or words & (PROTECTED_BRANDS | PROFANE_WORDS)
        or any(part in word for part in PROFANE_PARTS for word in words)
        or slug.endswith("_request")  # RFC 2142 section 6
    )
    return Unavailable.RESERVED if reserved else None
