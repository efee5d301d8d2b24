from collections.abc import Mapping

from mailward.domain.accounts.identities import OwnerCaller
from mailward.domain.agents.events import Subject, settings_event
from mailward.domain.errors import Risk, Unconfirmed
from mailward.domain.shared.edits import Seen, require_seen
from mailward.domain.shared.limits import (
    Limits,
    Setting,
    check_run_budget,
    checked_setting,
    setting_name,
    shortened_ages,
)
from mailward.domain.shared.text import quantity
from mailward.domain.shared.wire import camel
from mailward.domain.usecases.operations import retention
from mailward.domain.usecases.operations.rechecks import recheck_everybody
from mailward.domain.usecases.shared.core import Core


async def current_limits(core: Core) -> Limits:
    async with core.store.read() as reader:
        return await core.limits(reader)


async def changed_limits(core: Core) -> set[str]:
    """The names of those that an operator has set."""
    async with core.store.read() as reader:
        return {setting.name for setting in await reader.find(Setting)}


async def change_limits(
    core: Core,
    operator: OwnerCaller,
    changes: Mapping[str, int | None],
    *,
    confirmed: bool = False,
    seen: Seen | None = None,
) -> Limits:
    """None restores a default. Every transaction reads the limits, so all processes follow at once."""
    async with core.locked(operator.owner_id) as work:
        # Operators have a lock each, and share the limits.
        await work.tx.lock_names(["limits"])
        before = await core.limits(work.tx)
        require_seen(before, seen, Limits)
        for typed, value in changes.items():
            name = setting_name(typed)
            if value is None:
                await work.tx.delete(Setting, name=name)
            else:
                work.tx.save(checked_setting(name, value))
            work.audit(
                operator, "setting.changed", None, f"{camel(name)} = {'default' if value is None else value}"
            )
        limits = await core.limits(work.tx)
        if any(setting_name(typed) == "budget_run" and value for typed, value in changes.items()):
            check_run_budget(before, limits)
        work.tx.emit(settings_event(None, Subject.LIMITS))
        if not confirmed and (ages := shortened_ages(before, limits)):
            mails = await retention.count_old_mail(work.tx, limits, work.now)
            message = (
                f"This deletes mail that is more than {quantity(min(ages.values()), 'day')} old, for good. "
                f"{quantity(mails, 'mail')} would go within minutes."
            )
            raise Unconfirmed(Risk.DELETION, message, {"mails": mails, "days": min(ages.values())})
    await recheck_everybody(core)
    return limits
