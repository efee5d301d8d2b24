"""Opaque page cursors. Each carries a hash of its filters, so it fits no other list."""

import json
from base64 import b64decode, urlsafe_b64encode
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from hashlib import sha256
from typing import Any
from uuid import UUID

from mailward.domain.errors import invalid

DEFAULT_PAGE_SIZE = 50
MAX_PAGE_SIZE = 100
MAX_CURSOR_LENGTH = 400

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_MAX_NUMBER = 2**62

Part = int | UUID | datetime


def encode_cursor(filters: object, *position: Part) -> str:
    text = json.dumps([_hash(filters), *map(_plain, position)], separators=(",", ":"))
    return urlsafe_b64encode(text.encode()).decode().rstrip("=")


def decode_cursor(cursor: str, filters: object, kinds: Sequence[type[Part]]) -> tuple[Any, ...]:
    try:
        if len(cursor) > MAX_CURSOR_LENGTH:
            raise ValueError
        filters_hash, *parts = json.loads(b64decode(cursor + "=" * (-len(cursor) % 4), b"-_", validate=True))
        position = tuple(_typed(kind, part) for kind, part in zip(kinds, parts, strict=True))
    except (ValueError, TypeError, OverflowError):
        raise invalid("cursor", "is not a cursor that this list gave out") from None
    if filters_hash != _hash(filters):
        raise invalid("cursor", "belongs to other filters; drop it when any of them changes")
    return position


def _hash(filters: object) -> str:
    return sha256(repr(filters).encode()).hexdigest()[:12]


def _plain(part: Part) -> int | str:
    if isinstance(part, datetime):
        return (part - _EPOCH) // _MICROSECOND
    return part.hex if isinstance(part, UUID) else part


def _typed(kind: type[Part], part: object) -> Part:
    if kind is UUID and isinstance(part, str):
        return UUID(part)
    if kind is datetime and type(part) is int:
        return _EPOCH + part * _MICROSECOND
    if kind is int and type(part) is int and 0 <= part < _MAX_NUMBER:
        return part
    raise ValueError
