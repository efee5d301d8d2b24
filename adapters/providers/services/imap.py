"""Mail from an existing mailbox, which is only ever read."""

import asyncio
import time
from datetime import UTC, datetime
from functools import partial
from hashlib import sha256

from mailward.adapters.providers.polling import cause, keep_running
from mailward.adapters.providers.services.imap_beginning import Beginning
from mailward.adapters.providers.services.imap_checkpoint import Checkpoint, Summary
from mailward.adapters.providers.services.imap_folder import BROKEN, Folder
from mailward.adapters.providers.services.imap_progress import Progress
from mailward.adapters.providers.services.oauth import Tokens
from mailward.adapters.providers.tls import Tls
from mailward.adapters.providers.urls import ProviderUrl
from mailward.adapters.providers.webhooks import bare
from mailward.domain.addresses.spelling import normal_address, normal_domain
from mailward.domain.errors import TryLater
from mailward.domain.mail import MAX_MAIL_BYTES, Delivery
from mailward.domain.replies.answers import KEPT_FOR
from mailward.domain.shared.text import storable
from mailward.ports.sources import Sink

_NO_INBOX_PAUSE = 3
_LONGEST_IDLE = 25 * 60  # RFC 2177
# These put a verdict of their own on top of all mail from outside.
_RECEIVERS = {
    "imap.gmail.com": "google",
    "imap.googlemail.com": "google",
    "outlook.office365.com": "microsoft",
    "outlook.office.com": "microsoft",
    "imap.fastmail.com": "fastmail",
}


class ImapSource:
    def __init__(self, url: ProviderUrl) -> None:
        url.allow("inbox", "folder", "sent", "trust", "poll", "name", *Tls.OPTIONS, *Tokens.OPTIONS)
        self._server = server = url.server()
        if not server.user:
            raise url.error("needs USER:PASSWORD@ before the host.")
        self._tokens = Tokens.of(url, server)
        self._tls = Tls(url, server)
        inbox = normal_address(url.required("inbox", "the address of the inbox that gets the mail"))
        if inbox is None:
            raise url.error("takes one email address for inbox=.")
        self._inbox = inbox
        receiver = normal_domain(url.options.get("trust", _RECEIVERS.get(server.host.rstrip("."), "none")))
        if receiver is None:
            raise url.error("takes google, microsoft, fastmail, none or the receiver's name for trust=.")
        self._receiver = None if receiver == "none" else receiver
        folder = url.options.get("folder") or "INBOX"
        self._folder = "INBOX" if folder.upper() == "INBOX" else folder
        self._sent = url.options.get("sent", "")
        self._poll = min(url.seconds("poll", 10), _LONGEST_IDLE)
        # Not the name or the password: changing those must not lose our place.
        place = sha256(repr((server.host, server.user.lower(), self._folder, inbox)).encode()).hexdigest()
        self._place, self._key = place, f"imap:{place}"
        self._beginning = Beginning(server.host, server.user.lower(), self._folder, inbox)
        self.name = url.name("") or _described(server.user.lower(), server.host, self._folder, inbox)

    async def run(self, sink: Sink) -> None:
        await keep_running(self.name, sink, lambda: self._session(sink))

    async def check(self, sink: Sink | None) -> str:
        folder = Folder(self._server, self._tls)
        try:
            await self._open(folder, sink)
            await folder.examine(self._folder, "folder")
            if sent := await self._sent_folder(folder):
                await folder.examine(sent, "sent")
        except BROKEN as error:
            raise TryLater(self._unreachable(error)) from None
        finally:
            folder.close()
        if sink and not await sink.hosts(self._inbox):
            raise TryLater(self._no_inbox)
        proof = f"the verdict of {self._receiver} or DKIM" if self._receiver else "DKIM alone"
        answers = (
            f"People's answers are read from {sent}."
            if sent
            else "No Sent folder is read, so the agent may answer what a person has. Name one with sent=."
        )
        opens = f"{self._server.host} takes the login and opens {self._folder}."
        return f"{opens} Senders are proved by {proof}. {answers}"

    @property
    def _no_inbox(self) -> str:
        return f"No inbox has {self._inbox}, the address in inbox=. Give it to one with `mailward alias add`."

    def _unreachable(self, error: Exception) -> str:
        server = self._server
        place = f"{server.host}:{server.port}" if server.port else server.host
        why = "nothing listens on that port" if isinstance(error, ConnectionRefusedError) else cause(error)
        return f"The connection to {place} broke: {why}"

    async def _open(self, folder: Folder, sink: Sink | None) -> None:
        await folder.open(await self._tokens.fresh(sink) if self._tokens else None)

    async def _session(self, sink: Sink) -> None:
        folder = Folder(self._server, self._tls)
        received = Progress(folder, sink, self._key, self.name, self._poll)
        tried_at, is_new, reading = time.time(), not await sink.recall(self._key), False
        try:
            await self._open(folder, sink)
            checkpoint = await self._checkpoint(received, sink)
            sent = None
            while True:
                if not await sink.hosts(self._inbox):
                    if is_new:
                        await self._beginning.note_failure(sink, tried_at)
                    await sink.note(self.name, self._no_inbox)
                    await asyncio.sleep(min(self._poll, _NO_INBOX_PAUSE))
                    checkpoint = await self._checkpoint(received, sink)
                    continue
                if not reading:
                    await self._beginning.note_success(sink, self._key)
                    is_new, reading = False, True
                # First, so that mail which a person has answered never reaches the agent. A mailbox may
                # get its Sent folder only with the first mail that it sends.
                if sent := sent or await self._sent_folder(folder):
                    await self._read_sent(folder, sent, checkpoint, sink)
                checkpoint = await self._checkpoint(received, sink)
                took_some = await received.take_new(checkpoint, partial(self._deliver, folder, sink))
                # Only now, so that a mail that breaks each connection does not look like a recovery.
                await sink.note(self.name)
                if not took_some:
                    await folder.wait(self._poll)
        except Exception as error:
            if is_new:
                await self._beginning.note_failure(sink, tried_at)
            if isinstance(error, OSError):
                raise TryLater(self._unreachable(error)) from None
            raise
        finally:
            folder.close()

    async def _checkpoint(self, received: Progress, sink: Sink) -> Checkpoint:
        # The folder first: then a process that starts second cannot skip mail that came after the first.
        validity = await received.folder.examine(self._folder, "folder")
        if (stored := await received.stored()) and stored.validity == validity:
            return stored
        earlier = stored or await self._beginning.inherited(sink)
        owed_since = await self._beginning.owed_since(sink)
        follows = await self._beginning.follows_another(sink)
        return await received.begin(validity, earlier, owed_since, has_moved=follows)

    async def _sent_folder(self, folder: Folder) -> str | None:
        if self._sent.lower() == "none":
            return None
        name = self._sent or await folder.find_sent()
        return None if name == self._folder else name

    async def _read_sent(self, folder: Folder, name: str, received: Checkpoint, sink: Sink) -> None:
        sent = Progress(folder, sink, f"imap-sent:{self._place}", f"{self.name} ({name})", self._poll)
        validity, checkpoint = await folder.examine(name, "sent"), await sent.stored()
        if checkpoint is None or checkpoint.validity != validity:
            # Nothing that was sent earlier can answer mail that is still to be fetched.
            since = max(received.horizon, time.time() - KEPT_FOR.total_seconds())
            checkpoint = await sent.begin(validity, checkpoint, since, has_moved=received.settled > 0)
        await sent.take_new(checkpoint, partial(self._pass_on_sent, folder, sink))

    async def _pass_on_sent(self, folder: Folder, sink: Sink, mail: Summary) -> None:
        # Gmail can file mail from outside under Sent, if its From names the mailbox.
        if mail.header("Received-SPF") is None:
            await sink.sent(await self._fetch(folder, mail))

    async def _deliver(self, folder: Folder, sink: Sink, mail: Summary) -> None:
        # All of the folder is for one address, so dropping its mail would lose every one unseen.
        if await sink.deliver(await self._fetch(folder, mail)) == []:
            raise TryLater(self._no_inbox)

    async def _fetch(self, folder: Folder, mail: Summary) -> Delivery:
        # Some servers only estimate the size.
        raw = await folder.raw(mail.uid) if mail.size <= MAX_MAIL_BYTES else None
        left_behind = None
        if raw is None or len(raw) > MAX_MAIL_BYTES:
            raw = mail.head
            left_behind = (
                f"It is larger than {MAX_MAIL_BYTES // 1024**2} MiB, so only its headers were fetched. "
                "The whole mail is still in the IMAP mailbox."
            )
        return_path = mail.header("Return-Path")
        return Delivery(
            "imap",
            raw,
            (self._inbox,),
            return_path=None if return_path is None else bare(storable(return_path)),
            # A UID changes when the folder is renumbered or the mail is moved out and back.
            provider_id=await asyncio.to_thread(lambda: sha256(raw).hexdigest()),
            trusted_receiver=self._receiver,
            arrived_at=datetime.fromtimestamp(mail.arrived, UTC),
            left_behind=left_behind,
        )


def _described(user: str, host: str, folder: str, inbox: str) -> str:
    """The log shows it, so a login is not spelled out. A few digits keep two logins to one inbox apart."""
    in_folder = "" if folder == "INBOX" else f", folder {folder}"
    login = "" if user == inbox else f", login {sha256(user.encode()).hexdigest()[:4]}"
    return f"{inbox} on {host}{in_folder}{login}"
