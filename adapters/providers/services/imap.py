"""Mail from an existing mailbox, which is only ever read."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator
from datetime import UTC, datetime
from hashlib import sha256

from attrs import evolve

from mailward.adapters.providers.polling import cause, keep_running
from mailward.adapters.providers.services.imap_beginning import Beginning
from mailward.adapters.providers.services.imap_checkpoint import MAX_MARKS, Checkpoint, Summary, Waiting
from mailward.adapters.providers.services.imap_folder import BROKEN, Folder
from mailward.adapters.providers.services.oauth import Tokens
from mailward.adapters.providers.tls import Tls
from mailward.adapters.providers.urls import ProviderUrl
from mailward.adapters.providers.webhooks import bare
from mailward.domain.addresses.spelling import normal_address, normal_domain
from mailward.domain.errors import TryLater
from mailward.domain.mail import MAX_MAIL_BYTES, Delivery
from mailward.domain.shared.text import storable
from mailward.ports.sources import Sink

log = logging.getLogger(__name__)

_BATCH = 200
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
        url.allow("inbox", "folder", "trust", "poll", "name", *Tls.OPTIONS, *Tokens.OPTIONS)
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
        self._poll = min(url.seconds("poll", 30), _LONGEST_IDLE)
        # Not the name or the password: changing those must not lose our place.
        place = sha256(repr((server.host, server.user.lower(), self._folder, inbox)).encode()).hexdigest()
        self._key = f"imap:{place}"
        self._beginning = Beginning(server.host, server.user.lower(), self._folder, inbox)
        self.name = url.name(f"imap-{place[:8]}")

    async def run(self, sink: Sink) -> None:
        await keep_running(self.name, sink, lambda: self._session(sink))

    async def check(self, sink: Sink | None) -> str:
        folder = Folder(self._server, self._tls, self._folder)
        try:
            await self._open(folder, sink)
            await folder.examine()
        except BROKEN as error:
            raise TryLater(self._unreachable(error)) from None
        finally:
            folder.close()
        if sink and not await sink.hosts(self._inbox):
            raise TryLater(self._no_inbox)
        proof = f"the verdict of {self._receiver} or DKIM" if self._receiver else "DKIM alone"
        return f"{self._server.host} takes the login and opens {self._folder}. Senders are proved by {proof}."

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
        folder = Folder(self._server, self._tls, self._folder)
        tried_at, is_new, reading = time.time(), not await sink.recall(self._key), False
        try:
            await self._open(folder, sink)
            while True:
                checkpoint = await self._checkpoint(folder, sink)
                if not await sink.hosts(self._inbox):
                    if is_new:
                        await self._beginning.note_failure(sink, tried_at)
                    await sink.note(self.name, self._no_inbox)
                    await asyncio.sleep(min(self._poll, _NO_INBOX_PAUSE))
                    continue
                if not reading:
                    await self._beginning.note_success(sink, self._key)
                    is_new, reading = False, True
                uids = [*await folder.after(checkpoint.uid), *checkpoint.due(time.time())]
                for uid in uids:
                    checkpoint = await self._take(folder, uid, checkpoint, sink)
                # Only now, so that a mail that breaks each connection does not look like a recovery.
                await sink.note(self.name)
                if not uids:
                    await folder.wait(self._poll)
        except Exception as error:
            if is_new:
                await self._beginning.note_failure(sink, tried_at)
            if isinstance(error, OSError):
                raise TryLater(self._unreachable(error)) from None
            raise
        finally:
            folder.close()

    async def _checkpoint(self, folder: Folder, sink: Sink) -> Checkpoint:
        # The folder first: then a process that starts second cannot skip mail that came after the first.
        validity = await folder.examine()
        stored = await sink.recall(self._key)
        earlier = Checkpoint.load(stored) if stored else await self._beginning.inherited(sink)
        if earlier and earlier.validity == validity:
            if stored:
                return earlier
            checkpoint = earlier
        elif earlier:
            log.warning("Source %s found its folder renumbered, and goes by arrival times.", self.name)
            checkpoint = await _renumbered(folder, validity, earlier)
        else:
            checkpoint = await _first(folder, validity, await self._beginning.owed_since(sink))
        await sink.remember(self._key, checkpoint.dump())
        return checkpoint

    async def _take(self, folder: Folder, uid: int, checkpoint: Checkpoint, sink: Sink) -> Checkpoint:
        """A mail that fails, for whatever reason, waits for another try while the rest go on."""
        mail, failure = None, None
        try:
            mail = next(iter(await folder.summaries([uid])), None)
            if mail is None or checkpoint.predates(mail):
                log.info("Source %s left UID %d: it is gone, or older than the first start.", self.name, uid)
                checkpoint = checkpoint.without(uid)
            else:
                await self._deliver(folder, mail, sink)
                checkpoint = checkpoint.done(mail, time.time())
        except Exception as error:
            log.warning("Source %s will try UID %d again: %s", self.name, uid, cause(error))
            checkpoint = checkpoint.deferred(uid, mail.arrived if mail else None, time.time(), self._poll)
            failure = error
        await sink.remember(self._key, checkpoint.dump())
        if isinstance(failure, BROKEN):
            raise failure
        return checkpoint

    async def _deliver(self, folder: Folder, mail: Summary, sink: Sink) -> None:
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
        delivery = Delivery(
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
        # All of the folder is for one address, so dropping its mail would lose every one unseen.
        if await sink.deliver(delivery) == []:
            raise TryLater(self._no_inbox)


async def _first(folder: Folder, validity: int, owed_since: float | None) -> Checkpoint:
    latest, now = await folder.latest(MAX_MARKS), time.time()
    recent = await folder.since(owed_since) if owed_since else []
    # A server gives arrival times in whole seconds.
    started = int(owed_since) if owed_since else now
    waiting = {
        mail.uid: Waiting(mail.arrived)
        async for mails in _summaries(folder, recent)
        for mail in mails
        if mail.arrived >= started
    }
    marks = tuple(mail.mark for mail in await folder.summaries(latest) if mail.uid not in waiting)
    return Checkpoint(validity, max(latest + recent, default=0), started, started, marks, waiting)


async def _renumbered(folder: Folder, validity: int, earlier: Checkpoint) -> Checkpoint:
    latest, recent = await folder.latest(MAX_MARKS), await folder.since(earlier.horizon)
    waiting: dict[int, Waiting] = {}
    async for mails in _summaries(folder, recent):
        waiting |= await asyncio.to_thread(earlier.unread, mails)
    return evolve(earlier, validity=validity, uid=max(latest + recent, default=0), waiting=waiting)


async def _summaries(folder: Folder, uids: list[int]) -> AsyncIterator[list[Summary]]:
    for start in range(0, len(uids), _BATCH):
        yield await folder.summaries(uids[start : start + _BATCH])
