"""An account's live events, over a WebSocket."""

import asyncio
import logging
from contextlib import suppress
from datetime import datetime
from uuid import UUID

import orjson
from aiohttp import WSCloseCode, web

from mailward.domain.agents.events import Event, EventType
from mailward.domain.errors import Refusal, TryLater, invalid
from mailward.domain.team.visibility import may_hear
from mailward.domain.usecases.mailbox import catch_up
from mailward.entrypoints.background import in_background
from mailward.entrypoints.http.access import CORE, Reviewer, check_origin, person_calling
from mailward.ports.events import Events

log = logging.getLogger(__name__)

# A client that falls this far behind is dropped, and catches up when it reconnects.
MAX_BACKLOG = 2_000
MAX_SOCKETS_PER_PERSON = 100
_SEND_SECONDS = 10
_RECHECK_SECONDS = 15


class EventSockets:
    def __init__(self, events: Events) -> None:
        self._events = events
        self._open: dict[web.WebSocketResponse, UUID] = {}

    async def connect(self, request: web.Request) -> web.StreamResponse:
        check_origin(request)
        caller, since = await person_calling(request), _since(request)
        if list(self._open.values()).count(caller.person_id) >= MAX_SOCKETS_PER_PERSON:
            raise web.HTTPTooManyRequests(reason=f"One person can have {MAX_SOCKETS_PER_PERSON} sockets open")
        socket = web.WebSocketResponse(heartbeat=30, max_msg_size=1_024, compress=False)
        feed = _Feed(request, socket, caller)
        # Subscribed before the past is read, so an event may come twice but is never missed.
        with self._events.subscribe(caller.owner_id, feed.offer):
            await socket.prepare(request)
            self._open[socket] = caller.person_id
            try:
                async with in_background(feed.pump(since), feed.watch_credential()):
                    async for _ in socket:
                        pass
            finally:
                del self._open[socket]
        return socket

    async def close_all(self, _: web.Application) -> None:
        await asyncio.gather(*(socket.close(code=WSCloseCode.GOING_AWAY) for socket in list(self._open)))


class _Feed:
    def __init__(self, request: web.Request, socket: web.WebSocketResponse, caller: Reviewer) -> None:
        self._request = request
        self._core = request.app[CORE]
        self._socket = socket
        self._owner_id = caller.owner_id
        self._role = caller.role
        self._backlog: asyncio.Queue[tuple[Event, datetime]] = asyncio.Queue(MAX_BACKLOG)

    def offer(self, event: Event) -> None:
        try:
            self._backlog.put_nowait((event, self._core.clock.now()))
        except asyncio.QueueFull:
            self._drop()

    async def pump(self, since: datetime | None) -> None:
        try:
            now = self._core.clock.now()
            # Access may have ended between the first check and the subscription.
            await self._close_if_signed_out()
            for event in await catch_up.missed(self._core, self._owner_id, since):
                await self._send(event, since or now)
            await self._socket.send_json({"type": "ready", "at": now.isoformat()})
            while True:
                waiting = [await self._backlog.get()]
                waiting += [self._backlog.get_nowait() for _ in range(self._backlog.qsize())]
                await self._forward(waiting)
        except (TimeoutError, TryLater, ConnectionError):
            self._drop()
        except Exception:
            # A socket that stayed open would look like one where nothing happens.
            log.exception("an event feed failed")
            self._drop()

    async def watch_credential(self) -> None:
        while True:
            await asyncio.sleep(_RECHECK_SECONDS)
            with suppress(TryLater):
                await self._close_if_signed_out()

    async def _close_if_signed_out(self) -> None:
        """Or if the role has changed, since what the client shows was chosen for the old one."""
        try:
            role = (await person_calling(self._request)).role
        except TryLater:
            raise
        except Refusal:
            role = None
        if role is not self._role:
            await self._socket.close(code=WSCloseCode.POLICY_VIOLATION, message=b"signed out")

    async def _forward(self, waiting: list[tuple[Event, datetime]]) -> None:
        """However many changes there were, each inbox's count is read and sent once."""
        recount = set()
        for event, at in waiting:
            if event.type is EventType.UNREAD_COUNT:
                recount.add(UUID(str(event.data["inboxId"])))
            elif event.type is EventType.ACCESS_REVOKED:
                await self._close_if_signed_out()
            else:
                if event.type is EventType.RESYNC:
                    # A revocation may be among what was missed.
                    await self._close_if_signed_out()
                await self._send(event, at)
        if recount:
            _, latest = waiting[-1]
            for event in await catch_up.unread_counts(self._core, self._owner_id, recount):
                await self._send(event, latest)

    async def _send(self, event: Event, at: datetime) -> None:
        if not may_hear(self._role, event):
            return
        async with asyncio.timeout(_SEND_SECONDS):
            await self._socket.send_str(orjson.dumps({"type": event.type, **event.data, "at": at}).decode())

    def _drop(self) -> None:
        if transport := self._request.transport:
            transport.abort()


def _since(request: web.Request) -> datetime | None:
    if not (text := request.query.get("since", "").strip().replace(" ", "+")):
        return None
    with suppress(ValueError):
        if (moment := datetime.fromisoformat(text)).tzinfo and moment.year > 2000:
            return moment
    raise invalid("since", "must be the `at` of an event")
