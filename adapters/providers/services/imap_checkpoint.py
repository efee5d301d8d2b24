"""How far an IMAP folder has been read. Times are Unix seconds."""

import re
from collections.abc import Iterable, Mapping
from email.message import Message
from email.parser import BytesHeaderParser
from functools import cached_property
from hashlib import sha256

import cattrs
import orjson
from attrs import evolve, field, frozen

from mailward.adapters.mail.reading.headers import read_date

MAX_MARKS = 500
MAX_HEAD_BYTES = 64 * 1024
_CLOCK_SKEW = 10 * 60
# During a move, mail may reach both servers for days.
_OVERLAP = 5 * 24 * 3600
_LONGEST_WAIT = 3600
_AUTHORS_HEADERS = ("Message-ID", "Date", "From", "Subject")
_BLANK_LINE = re.compile(rb"\r?\n\r?\n")


@frozen
class Summary:
    uid: int
    arrived: float
    size: int
    head: bytes = field(repr=False)

    @property
    def mark(self) -> str:
        """Names the mail whatever its UID and, where it has an id, whichever servers have handled it."""
        if self.header("Message-ID"):
            head = " ".join(self.header(name) or "" for name in _AUTHORS_HEADERS).encode()
        else:
            head = _BLANK_LINE.split(self.head)[0]
        return sha256(b" ".join(head.split())).hexdigest()[:16]

    def header(self, name: str) -> str | None:
        value = self._headers.get(name)
        return None if value is None else str(value)

    @cached_property
    def _headers(self) -> Message:
        return BytesHeaderParser().parsebytes(self.head)

    @property
    def first_arrived(self) -> float:
        """For a copy, whose arrival time may be new. The topmost Received header ends in the original's.

        Date stands in only where no server has handled the mail, since the writer's clock may be wrong.
        """
        stamp = self.header("Received")
        stated = read_date(stamp.rpartition(";")[2] if stamp else self.header("Date") or "")
        return min(self.arrived, stated.timestamp()) if stated else self.arrived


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
    # Set when the mailbox moves. Mail from before this time, or with one of these marks, is old, however late
    # its copy comes. Later marks do not count, since a forgery could then stand for the real mail.
    settled: float = 0
    settled_marks: tuple[str, ...] = ()

    @classmethod
    def load(cls, text: str) -> "Checkpoint":
        return cattrs.structure(orjson.loads(text), cls)

    def dump(self) -> str:
        return orjson.dumps(cattrs.unstructure(self), option=orjson.OPT_NON_STR_KEYS).decode()

    def due(self, now: float) -> list[int]:
        return sorted(uid for uid, waiting in self.waiting.items() if waiting.due <= now)

    def predates(self, mail: Summary) -> bool:
        """True for old mail that somebody moved or copied into the folder, which gives it a new UID."""
        if self.settled and (mail.first_arrived < self.settled or mail.mark in self.settled_marks):
            return True
        return mail.arrived < self.started - _CLOCK_SKEW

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

    def moved(self) -> "Checkpoint":
        """From here on, headers too tell old mail from new, since a move can reset arrival times."""
        settled = max(self.started - _CLOCK_SKEW, self.horizon - _OVERLAP)
        return evolve(self, settled=settled, settled_marks=self.marks)

    def unread(self, mails: Iterable[Summary]) -> dict[int, Waiting]:
        return {mail.uid: Waiting(mail.arrived) for mail in mails if not self.predates(mail)}
