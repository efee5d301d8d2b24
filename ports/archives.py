from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from datetime import datetime
from typing import IO, Protocol

from mailward.domain.archive.history import Archived, Mark, Skipped
from mailward.domain.outgoing import OutgoingMail


class Archives(Protocol):
    """Saved mail in files: mbox, Maildir and .eml."""

    def scan(self, paths: Iterable[str]) -> Iterator[Archived | Skipped]:
        """Every mail in these files and folders, without its content."""

    def load(self, entry: Archived) -> bytes:
        """Raises UnreadableMail."""

    def mbox_entry(self, mark: Mark, filed_at: datetime, mail: bytes | OutgoingMail) -> bytes:
        """Raises Refusal for outgoing mail that cannot be composed."""

    def writing(self, path: str) -> AbstractContextManager[IO[bytes]]:
        """The file appears whole or not at all. Raises OSError."""
