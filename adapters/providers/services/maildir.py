"""Where replies go while no transport is set: a local folder that any mail program can open."""

import asyncio
import mailbox
import tempfile
from pathlib import Path

from mailward.adapters.mail.compose import Unsendable, compose
from mailward.domain.errors import TryLater
from mailward.domain.outgoing import Outcome, OutgoingMail, SendResult


class MaildirTransport:
    name = "maildir"
    delivers = False
    deduplicates = False

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def _prepare(self) -> None:
        for part in ("", "tmp", "new", "cur"):
            (self._folder / part).mkdir(mode=0o700, parents=True, exist_ok=True)

    def _write(self, message: bytes) -> None:
        self._prepare()
        mailbox.Maildir(self._folder).add(message.replace(b"\r\n", b"\n"))

    def _unwritable(self, error: OSError) -> str:
        return f"Cannot write to {self._folder}: {error.strerror}."

    async def send(self, mail: OutgoingMail) -> SendResult:
        try:
            await asyncio.to_thread(self._write, compose(mail))
        except Unsendable as error:
            return SendResult(Outcome.PERMANENT, str(error))
        except OSError as error:
            return SendResult(Outcome.TRANSIENT, self._unwritable(error))
        return SendResult(Outcome.ACCEPTED, "No transport is set, so it was written to the local Maildir.")

    async def check(self) -> str:
        try:
            self._prepare()
            tempfile.TemporaryFile(dir=self._folder / "tmp").close()
        except OSError as error:
            raise TryLater(self._unwritable(error)) from None
        return f"Replies are written to {self._folder} and not delivered."

    async def close(self) -> None:
        pass
