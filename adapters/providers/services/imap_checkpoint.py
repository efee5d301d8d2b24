"""How far an IMAP folder has been read. Times are Unix seconds."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from email.parser import BytesHeaderParser
from email.utils import mktime_tz, parsedate_tz
from hashlib import sha256

import cattrs
import orjson
from attrs import evolve, field, frozen

MAX_MARKS = 100
MAX_HEAD_BYTES = 64 * 1024
_CLOCK_SKEW = 10 * 60
_LONGEST_TRANSIT = 5 * 24 * 3600  # RFC 5321 4.5.4.1
_LONGEST_WAIT = 3600
_BLANK_LINE = re.compile(rb"\r?\n\r?\n")


@frozen
class Summary:
    uid: int
    arrived: float
    size: int
    head: bytes = field(repr=False)

    @property
    def mark(self) -> str:
        """Names the mail whatever its UID."""
        return sha256(b" ".join(_BLANK_LINE.split(self.head)[0].split())).hexdigest()[:16]

    def header(self, name: str) -> str | None:
        value = BytesHeaderParser().parsebytes(self.head).get(name)
        return None if value is None else str(value)

    @property
    def written(self) -> float:
        """A server's stamp overrules an earlier Date, since the writer's clock may be wrong."""
        return max(filter(None, (_seconds(self.header("Date")), self.stamped)), default=self.arrived)

    @property
    def stamped(self) -> float | None:
        """When the last server took it. The topmost Received header ends in that time."""
        return _seconds((self.header("Received") or "").rpartition(";")[2])


def _seconds(text: str | None) -> float | None:
    with suppress(ValueError, OverflowError):
        if parts := parsedate_tz(text or ""):
            return mktime_tz(parts)
    return None


@frozen
class Waiting:
    arrived: float
    tries: int = 0
    due: float = 0


@frozen
class Checkpoint:
    """Every mail up to `uid` is dealt with or `waiting`. So any process may write over another's."""

    validity: int
    uid: int
    started: float
    # When the newest mail that was dealt with arrived, and the marks of the latest ones.
    reached: float
    marks: tuple[str, ...]
    waiting: Mapping[int, Waiting] = field(factory=dict)
    # The mailbox may have moved, and its old mail may still be coming in, with new arrival times.
    was_renumbered: bool = False

    @classmethod
    def load(cls, text: str) -> "Checkpoint":
        return cattrs.structure(orjson.loads(text), cls)

    def dump(self) -> str:
        return orjson.dumps(cattrs.unstructure(self), option=orjson.OPT_NON_STR_KEYS).decode()

    def due(self, now: float) -> list[int]:
        return sorted(uid for uid, waiting in self.waiting.items() if waiting.due <= now)

    def predates(self, mail: Summary) -> bool:
        """True for old mail that somebody moved into the folder, which gives it a new UID."""
        stamped = mail.stamped if self.was_renumbered else None
        return min(mail.arrived, stamped or mail.arrived) < self.started - _CLOCK_SKEW

    def without(self, uid: int) -> "Checkpoint":
        waiting = {other: entry for other, entry in self.waiting.items() if other != uid}
        return evolve(self, uid=max(self.uid, uid), waiting=waiting)

    def done(self, mail: Summary, now: float) -> "Checkpoint":
        marks = (*self.marks, mail.mark)[-MAX_MARKS:]
        return evolve(self.without(mail.uid), reached=max(self.reached, min(mail.arrived, now)), marks=marks)

    def deferred(self, uid: int, arrived: float | None, now: float, pause: float) -> "Checkpoint":
        earlier = self.waiting.get(uid, Waiting(self.reached if arrived is None else arrived))
        wait = min(pause * 2 ** min(earlier.tries, 20), _LONGEST_WAIT)
        waiting = {**self.waiting, uid: evolve(earlier, tries=earlier.tries + 1, due=now + wait)}
        return evolve(self, uid=max(self.uid, uid), waiting=waiting)

    @property
    def horizon(self) -> float:
        """Whatever arrived before this is dealt with."""
        return min([self.reached, *(waiting.arrived for waiting in self.waiting.values())]) - _CLOCK_SKEW

    def unread(self, mails: Iterable[Summary]) -> dict[int, Waiting]:
        """Which are new, once UIDs say nothing. A move between servers can reset arrival times too."""
        horizon = self.horizon
        return {
            mail.uid: Waiting(mail.arrived)
            for mail in mails
            if mail.arrived >= horizon
            and mail.written >= horizon - _LONGEST_TRANSIT
            and mail.mark not in self.marks
        }
