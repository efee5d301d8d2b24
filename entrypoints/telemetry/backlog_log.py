"""Logs each backlog when it forms, now and then while it lasts, and when it has cleared."""

import logging
from time import monotonic
from uuid import UUID

from attrs import define, field

from mailward.domain.usecases.mailbox.backlogs import all_backlogs
from mailward.domain.usecases.shared.core import Core
from mailward.entrypoints.background import every
from mailward.entrypoints.telemetry.logs import fields
from mailward.entrypoints.views.backlogs import backlog_view

log = logging.getLogger(__name__)

_LOOK_SECONDS = 5
_REMIND_SECONDS = 900


@define
class BacklogLog:
    _core: Core
    # By inbox and cause.
    _logged_at: dict[tuple[UUID, str], float] = field(factory=dict, init=False)

    async def keep(self) -> None:
        """Until cancelled."""
        await every(_LOOK_SECONDS, self._look)

    async def _look(self) -> None:
        current = {(inbox.id, backlog.cause): backlog for inbox, backlog in await all_backlogs(self._core)}
        for key in self._logged_at.keys() - current:
            del self._logged_at[key]
            log.info("backlog cleared", extra=fields(inbox=key[0], cause=key[1]))
        for key, backlog in current.items():
            if key not in self._logged_at or monotonic() - self._logged_at[key] > _REMIND_SECONDS:
                self._logged_at[key] = monotonic()
                about = {"mails": backlog.count, "clearsAt": backlog.clears_at, "pause": backlog.pause}
                log.warning(
                    "backlog",
                    extra=fields(inbox=key[0], cause=key[1], **about, remedy=backlog_view(backlog).remedy),
                )
