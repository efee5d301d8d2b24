"""Scoring what was read from the public test mail, however it got to the reader."""

import json
import re
from pathlib import Path

from attrs import field, frozen

from tests.support.public_mail import PUBLIC_MAIL

MIME_TARGET, REPLY_TARGET = 0.98, 0.90


@frozen
class Case:
    name: str
    raw: bytes = field(repr=False)
    expected: object


@frozen
class Reading:
    from_address: str | None = None
    subject: str = ""
    text: str = ""
    attachment_names: tuple[str, ...] = ()
    new_text: str = ""
    automatic: str | None = None


@frozen
class Score:
    total: int
    misses: list[str]

    @property
    def share(self):
        return 1 - len(self.misses) / self.total

    def __str__(self):
        return "\n".join(
            [f"{self.total - len(self.misses)} of {self.total} ({self.share:.1%})", *self.misses]
        )


def cases(folder):
    """The mail of `mime`, `replies` or `automatic`. A bare body is given headers."""
    expected = json.loads((PUBLIC_MAIL / folder / "expected.json").read_text())
    return [Case(name, _as_mail(PUBLIC_MAIL / folder / name), value) for name, value in expected.items()]


def _as_mail(path: Path):
    subtype = {".txt": "plain", ".html": "html"}.get(path.suffix)
    if subtype is None:
        return path.read_bytes()
    head = (
        "From: customer@example.com\r\nTo: support@example.com\r\nSubject: Re: Question\r\n"
        f"Message-ID: <{path.parent.name}.{path.name}@example.com>\r\n"
        f"Content-Type: text/{subtype}; charset=utf-8\r\n\r\n"
    )
    return head.encode() + path.read_bytes()


def _collapsed(text):
    return " ".join(text.split())


def _score(checks):
    """Each check is a label, whether it passed, what was expected and what was read."""
    checks = list(checks)
    misses = [
        f"{label}: expected {want!r:.200}, read {got!r:.200}" for label, ok, want, got in checks if not ok
    ]
    return Score(len(checks), misses)


def _mime_checks(case, reading):
    read = {
        "from_address": (reading.from_address or "", lambda want, got: want.lower() == got.lower()),
        "subject": (reading.subject, lambda want, got: _collapsed(want) == _collapsed(got)),
        "text_contains": (reading.text, lambda want, got: _collapsed(want) in _collapsed(got)),
        "attachment_names": (sorted(filter(None, reading.attachment_names)), lambda want, got: want == got),
    }
    for name, (got, agrees) in read.items():
        if name in case.expected:
            yield f"{case.name} {name}", agrees(case.expected[name], got), case.expected[name], got


# Each of these takes pairs of a Case and its Reading; a mail that was refused reads as Reading().


def score_mime(pairs):
    return _score(check for case, reading in pairs for check in _mime_checks(case, reading))


def score_replies(pairs):
    return _score(
        (
            case.name,
            "".join(case.expected.split()) == "".join(read.new_text.split()),
            case.expected[-80:],
            read.new_text[-80:],
        )
        for case, read in pairs
    )


def score_automatic(pairs):
    return _score(
        (case.name, case.expected == read.automatic, case.expected, read.automatic) for case, read in pairs
    )


def score_ordinary(pairs):
    """For `mime` and `replies`, leaving out the mail whose own headers say that it is automatic."""
    ordinary = ((case, read) for case, read in pairs if not _declares_itself_automatic(case.raw))
    return _score((case.name, read.automatic is None, None, read.automatic) for case, read in ordinary)


def _declares_itself_automatic(raw):
    head = re.split(rb"\n\r?\n", raw, maxsplit=1)[0]
    return re.search(
        rb"(?im)^(list-\w+:|from:.*noreply@|precedence: *(bulk|list)|content-type: *multipart/report)", head
    )
