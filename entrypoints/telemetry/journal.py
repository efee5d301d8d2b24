"""Logs what becomes of runs and replies, by id. It follows the events, so it sees every process's work."""

import asyncio
import logging
from uuid import UUID

from attrs import define, field

from mailward.domain.agents.conversations import EventOrigin
from mailward.domain.agents.events import Event, EventType
from mailward.domain.agents.run import LIVE, RunState
from mailward.domain.replies.reply_states import ReplyState
from mailward.domain.usecases.operations import directory
from mailward.domain.usecases.shared.core import Core
from mailward.entrypoints.background import every
from mailward.entrypoints.telemetry.logs import fields
from mailward.entrypoints.telemetry.meters import METERS
from mailward.ports.events import Events

log = logging.getLogger(__name__)

_GATHER_SECONDS = 0.25
_TROUBLE = (RunState.FAILED, RunState.LOST, ReplyState.TRANSIENT_ERROR, ReplyState.PERMANENT_ERROR)


@define
class Journal:
    _core: Core
    _events: Events
    # A reply's event does not carry its state, so those that changed are read a batch at a time.
    _changed: set[UUID] = field(factory=set, init=False)
    _news: asyncio.Event = field(factory=asyncio.Event, init=False)

    async def keep(self) -> None:
        """Until cancelled."""
        with self._events.subscribe(None, self._notice):
            await every(0, self._log_replies)

    def _notice(self, event: Event) -> None:
        if event.type in (EventType.RUN, EventType.CANCELLED):
            state = RunState(str(event.data["state"]))
            if state not in LIVE:
                METERS.runs[state] += 1
            _write("run", state, run=event.data["runId"], thread=event.data["conversationId"])
        elif event.type is EventType.MESSAGE and event.data.get("eventOrigin") == EventOrigin.EMAIL_REPLY:
            self._changed.add(UUID(str(event.data["messageId"])))
            self._news.set()

    async def _log_replies(self) -> None:
        await self._news.wait()
        await asyncio.sleep(_GATHER_SECONDS)
        self._news.clear()
        ids, self._changed = self._changed, set()
        for reply in await directory.replies(self._core, ids):
            about = {"attempts": reply.attempts, "trouble": reply.trouble}
            _write(
                "reply", reply.state, reply=reply.id, mail=reply.inbound_id, thread=reply.thread_key, **about
            )


def _write(what: str, state: RunState | ReplyState, **about: object) -> None:
    log.log(logging.WARNING if state in _TROUBLE else logging.INFO, what, extra=fields(state=state, **about))
