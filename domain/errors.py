"""The two ways a request ends without doing its job."""

from collections.abc import Mapping
from enum import StrEnum


class Code(StrEnum):
    INVALID = "invalid_request"
    UNAUTHORIZED = "unauthorized"
    FORBIDDEN = "forbidden"
    NOT_FOUND = "resource_not_found"
    CONFLICT = "resource_conflict"
    TOO_LARGE = "too_large"
    RATE_LIMITED = "rate_limited"
    INSUFFICIENT_CREDIT = "insufficient_credit"
    PAID_POINTS_REQUIRED = "PAID_POINTS_REQUIRED"
    BUDGET_EXCEEDED = "budget_exceeded"
    NOT_CONFIGURED = "not_configured"
    UNAVAILABLE = "unavailable"


class Refusal(Exception):
    """A deliberate no. The message is safe to show to the caller; each entrypoint words the details."""

    def __init__(self, code: Code, message: str, details: Mapping[str, object] | None = None) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.details = details or {}


class TryLater(Refusal):
    """Something we depend on (the database, DNS, a provider) did not answer."""

    def __init__(self, message: str) -> None:
        super().__init__(Code.UNAVAILABLE, message)


class QuarantineFull(TryLater):
    def __init__(self) -> None:
        super().__init__("The mailbox is full.")


class BadArgument(Refusal):
    """One argument of a use case is wrong. Each entrypoint has a name of its own for it."""

    def __init__(self, argument: str, problem: str) -> None:
        super().__init__(Code.INVALID, f"{argument}: {problem}")
        self.argument = argument
        self.problem = problem


class Risk(StrEnum):
    STALE = "stale"
    DUPLICATE = "duplicate"
    CUSTOM_LOSS = "custom_loss"
    DELETION = "deletion"
    SECOND_ANSWER = "second_answer"
    COLLEAGUE = "colleague"


class Unconfirmed(Refusal):
    """The request would go ahead if its caller accepted the risk."""

    def __init__(self, risk: Risk, message: str, details: Mapping[str, object] | None = None) -> None:
        super().__init__(Code.CONFLICT, message, details)
        self.risk = risk


def invalid(field: str, problem: str) -> Refusal:
    return Refusal(Code.INVALID, f"{field}: {problem}", {"field": field})


def not_found(what: str) -> Refusal:
    return Refusal(Code.NOT_FOUND, f"No such {what}.")


def conflict(message: str, details: Mapping[str, object] | None = None) -> Refusal:
    return Refusal(Code.CONFLICT, message, details)


def misconfigured(setting: str, problem: str) -> Refusal:
    return Refusal(Code.NOT_CONFIGURED, f"{setting}: {problem}", {"setting": setting})
