from collections.abc import Mapping

from mailward.domain.accounts.identities import OwnerCaller
from mailward.domain.errors import Risk, Unconfirmed
from mailward.domain.shared.limits import Limits, Setting, checked_setting, setting_name, shortened_ages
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
    core: Core, operator: OwnerCaller, changes: Mapping[str, int | None], *, confirmed: bool = False
) -> Limits:
    """None restores a default. Every transaction reads the limits, so all processes follow at once."""
    async with core.locked(operator.owner_id) as work:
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
        if not confirmed and (ages := shortened_ages(work.limits, limits)):
            mails = await retention.count_old_mail(work.tx, limits, work.now)
            message = (
                f"This deletes mail that is more than {min(ages.values()):,} days old, for good. "
                f"Mails that would go within minutes: {mails:,}."
            )
            raise Unconfirmed(Risk.DELETION, message, {"mails": mails, "days": min(ages.values())})
    await recheck_everybody(core)
    return limits
