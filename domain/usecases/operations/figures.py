"""The state of the whole installation in a few numbers. None of them needs a scan of the mail."""

from collections.abc import Awaitable, Mapping

from attrs import frozen

from mailward.domain.accounts.identities import Owner
from mailward.domain.agents.model_health import Pause
from mailward.domain.agents.run import LIVE, Run
from mailward.domain.inboxes.inbox import Tally
from mailward.domain.inboxes.mail_states import BACKLOGS
from mailward.domain.money.budget import SpendingHour, Task, day_of
from mailward.domain.replies.reply import Reply
from mailward.domain.replies.reply_states import UNSETTLED, ReplyState
from mailward.domain.shared.channels import Channel, is_failing
from mailward.domain.shared.windows import DAY
from mailward.domain.usecases.mailbox.backlogs import QUARANTINE_FULL, read_all_backlogs
from mailward.domain.usecases.runs.model_gate import read_health
from mailward.domain.usecases.shared.channel_health import read_channels
from mailward.domain.usecases.shared.core import Core
from mailward.ports.store import Between, OneOf


@frozen
class Figures:
    mails: Mapping[str, int]
    held_bytes: int
    live_runs: Mapping[str, int]
    # Finished ones pile up for ever, so of those only the last 24 hours are counted.
    replies: Mapping[str, int]
    # In millionths of a dollar, in this UTC day.
    spending: Mapping[str, int]
    # Mails, by what they wait for.
    backlogs: Mapping[str, int]
    model_pause: Pause | None
    # Each source and the transport, and whether it is failing.
    channels: Mapping[Channel, bool]


async def figures(core: Core) -> Figures:
    now = core.clock.now()
    today, recent = Between(day_of(now)), Between(now - DAY)
    backlogs: dict[str, int] = dict.fromkeys((*BACKLOGS, QUARANTINE_FULL), 0)
    async with core.store.read() as reader:
        health, owner_ids = read_health(reader), reader.ids(Owner, "id")
        channels = await read_channels(reader)
        # The indexes start with the owner.
        owners = OneOf(await owner_ids)
        mails = {
            "dispatched": reader.total(Tally, "dispatched"),
            "queued": reader.total(Tally, "queued"),
            "needs_owner": reader.total(Tally, "needs_owner"),
            "answered": reader.total(Tally, "answered"),
            "held": reader.total(Tally, "held"),
        }
        held_bytes = reader.total(Tally, "held_bytes")
        runs = {state.value: reader.count(Run, owner_id=owners, state=state) for state in LIVE}
        replies = {
            state.value: reader.count(
                Reply, owner_id=owners, state=state, created_at=Between() if state in UNSETTLED else recent
            )
            for state in ReplyState
        }
        spending = {
            "actual": reader.total(SpendingHour, "actual", owner_id=owners, hour=today),
            "estimated": reader.total(SpendingHour, "estimated", owner_id=owners, hour=today),
            "reserved": reader.total(Task, "reservation", owner_id=owners, live=True),
        }
        for _, backlog in await read_all_backlogs(core, reader, channels):
            if backlog.cause in backlogs:
                backlogs[backlog.cause] += backlog.count
        return Figures(
            mails=await _all(mails),
            held_bytes=await held_bytes,
            live_runs=await _all(runs),
            replies=await _all(replies),
            spending=await _all(spending),
            backlogs=backlogs,
            model_pause=(await health).pause,
            channels={each: is_failing(each, now) for each in channels},
        )


async def _all(asked: Mapping[str, Awaitable[int]]) -> dict[str, int]:
    return {name: await number for name, number in asked.items()}
