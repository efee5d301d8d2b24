"""Prices and limits that the operator can change while the service runs."""

from collections.abc import Iterable

from attrs import evolve, field, fields_dict, frozen

from mailward.domain.errors import invalid
from mailward.domain.shared.wire import camel, spec

MAX_AMOUNT = 10**15
DOLLAR = 1_000_000


@frozen
class Limits:
    inbound_price: int = field(default=1, metadata=spec("Points for a mail that is accepted or released."))
    reply_price: int = field(default=1, metadata=spec("Points for a reply."))
    message_price: int = field(default=1, metadata=spec("Points for a discussion or chat message."))
    vanity_address_price: int = field(default=2_000, metadata=spec("Paid points for a custom address."))
    replies_per_inbox_hour: int = field(default=20, metadata=spec("Replies from an inbox in any hour."))
    replies_per_recipient_day: int = field(
        default=5, metadata=spec("Replies from an owner to one recipient in any 24 hours.")
    )
    runs_per_sender_day: int = field(
        default=10, metadata=spec("Agent runs in any 24 hours for one sender admitted by `*`.")
    )
    runs_per_domain_day: int = field(
        default=100, metadata=spec("The same for all such senders at one domain, except public mailboxes.")
    )
    workflow_runs_per_hour: int = field(default=10, metadata=spec("Runs of one workflow in any hour."))
    budget_run: int = field(default=DOLLAR // 2, metadata=spec("Millionths of a dollar for a run, at most."))
    budget_day: int = field(
        default=10 * DOLLAR, metadata=spec("Millionths of a dollar for an owner in a UTC day.")
    )
    budget_month: int = field(
        default=100 * DOLLAR, metadata=spec("Millionths of a dollar for an owner in any 30 days.")
    )
    quarantine_mails: int = field(
        default=20_000,
        metadata=spec(
            "Mails in an inbox's quarantine, of each kind: unverified, from strangers, from allowed senders."
        ),
    )
    quarantine_bytes: int = field(
        default=2 * 1024**3, metadata=spec("Bytes in an inbox's quarantine, of each of those kinds.")
    )
    quarantine_days: int = field(
        default=0, metadata=spec("Days until untrusted and unreadable held mail is deleted. 0 is never.")
    )
    discarded_days: int = field(
        default=30, metadata=spec("Days from discarding a mail until it is deleted. 0 is never.")
    )
    retention_days: int = field(
        default=0, metadata=spec("Days after its last mail until a thread is deleted. 0 is never.")
    )


@frozen
class Setting:
    """An operator's value for one field of Limits."""

    name: str
    value: int


def with_overrides(defaults: Limits, settings: Iterable[Setting]) -> Limits:
    overrides = {setting.name: setting.value for setting in settings}
    return evolve(defaults, **overrides) if overrides else defaults


def setting_name(typed: str) -> str:
    """Accepts replyPrice, reply_price and reply-price alike."""
    letters = typed.strip().lower().replace("_", "").replace("-", "")
    for name in fields_dict(Limits):
        if name.replace("_", "") == letters:
            return name
    raise invalid(typed[:100], "no such setting; there are " + ", ".join(map(camel, fields_dict(Limits))))


def checked_setting(name: str, value: int) -> Setting:
    most = 36_500 if _is_age(name) else MAX_AMOUNT
    if not 0 <= value <= most:
        raise invalid(camel(name), f"must be between 0 and {most}")
    return Setting(name, value)


def check_run_budget(before: Limits, after: Limits) -> None:
    """A period may be lowered to anything, as when spending has to stop. A run may not be raised past it."""
    for period, limit in (("a day", after.budget_day), ("30 days", after.budget_month)):
        if after.budget_run > max(before.budget_run, limit):
            raise invalid("budgetRun", f"must not be more than the budget for {period}. Raise that too.")


def shortened_ages(before: Limits, after: Limits) -> dict[str, int]:
    """The ages, in days, at which mail would now be deleted sooner. Zero is never."""
    ages = {name: (getattr(before, name), getattr(after, name)) for name in fields_dict(Limits)}
    return {
        name: new for name, (old, new) in ages.items() if _is_age(name) and new and (new < old or not old)
    }


def _is_age(name: str) -> bool:
    return name.endswith("_days")
