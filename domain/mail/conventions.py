"""What mail programs expect of a reply: one prefix in the subject, and Outlook's conversation headers."""

import re
from base64 import b64decode, b64encode
from datetime import UTC, datetime, timedelta

from mailward.domain.mail import OutlookThread
from mailward.domain.mail.phrases import REPLY_PREFIX
from mailward.domain.shared.text import one_line

_MAX_SUBJECT = 500
# MS-OXOMSG 2.2.1.3: a block for the conversation, and then one for each reply.
_FIRST_BLOCK, _REPLY_BLOCK = 22, 5
_MOST_REPLIES = 100
_FILETIME_EPOCH = datetime(1601, 1, 1, tzinfo=UTC)
_PREFIXES = re.compile(rf"(?i)(?:{REPLY_PREFIX}\s*)+")


def reply_subject(subject: str) -> str:
    line = one_line(subject, _MAX_SUBJECT)
    prefix = line[:3] if line.lower().startswith("re:") else "Re:"
    return f"{prefix} {_without_prefixes(line)}".strip()


def is_reply_subject(subject: str) -> bool:
    return _PREFIXES.match(subject) is not None


def outlook_thread(index: str, topic: str, subject: str) -> OutlookThread | None:
    if not index and not topic:
        return None
    try:
        blocks = b64decode("".join(index.split()), validate=True)
    except ValueError:
        blocks = b""
    whole = len(blocks) >= _FIRST_BLOCK and (len(blocks) - _FIRST_BLOCK) % _REPLY_BLOCK == 0
    kept = blocks[: _FIRST_BLOCK + _REPLY_BLOCK * _MOST_REPLIES] if whole else b""
    return OutlookThread(
        b64encode(kept).decode(), one_line(topic or _without_prefixes(subject), _MAX_SUBJECT)
    )


def continued(thread: OutlookThread | None, now: datetime, unique: int) -> OutlookThread | None:
    """With a block for a reply, which holds the time since the conversation began."""
    if thread is None or not thread.index:
        return thread
    blocks = b64decode(thread.index)
    began = int.from_bytes(blocks[:6]) << 16
    ticks = abs((now - _FILETIME_EPOCH) // timedelta(microseconds=1) * 10 - began)
    elapsed = ticks >> 18 if ticks < 1 << 49 else 1 << 31 | (ticks >> 23) & 0x7FFFFFFF
    return OutlookThread(
        b64encode(blocks + elapsed.to_bytes(4) + bytes([unique % 256])).decode(), thread.topic
    )


def _without_prefixes(subject: str) -> str:
    prefixes = _PREFIXES.match(subject)
    return subject[prefixes.end() :] if prefixes else subject
