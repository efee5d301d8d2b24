"""Naming what went wrong with a call. A server's words may quote the prompt or the key, so none are kept."""

import math
import ssl
from collections.abc import Mapping
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from types import ModuleType

from attrs import frozen

from mailward.adapters.models.stream import BadStream
from mailward.domain.agents.model import FailureKind

_BUSY_STATUSES = (408, 409, 425, 429)
_SETUP_STATUSES = (401, 402, 403, 404, 405)
_TOO_LONG = "The prompt does not fit the model's context."
_BY_STATUS = {
    401: "It did not accept the key.",
    403: "The key may not use this model.",
    404: "Check MAILWARD_MODEL and MAILWARD_MODEL_URL.",
    413: "The prompt is too large.",
    429: "Its rate limit is reached.",
}
# Faults that waiting does not mend, known by a phrase in the server's error.
_BY_PHRASE = {
    (
        "insufficient_quota",
        "credit balance",
        "billing_error",
        "usage limits",
        "billing_hard_limit",
    ): "The account is out of credit.",
    ("max_completion_tokens",): "Check the output cap's name in MAILWARD_MODEL_CAP_FIELD.",
    ("context_length", "context length", "context size", "prompt is too long"): _TOO_LONG,
    ("not support tools", "--jinja", "--enable-auto-tool-choice"): (
        "Tool calling is off or the model does not support it."
    ),
}
_SETUP_EVENTS = ("authentication_error", "permission_error", "not_found_error")


@frozen
class Fault:
    kind: FailureKind
    detail: str
    status: int | None = None
    retry_after_seconds: float | None = None
    about_setup: bool = False


def fault(error: Exception, sdk: ModuleType) -> Fault | None:
    """None for an error that is not the call's."""
    import httpx2

    causes = _causes(error)
    for cause in causes:
        if isinstance(cause, BadStream):
            return Fault(cause.kind, str(cause))
    if any(isinstance(cause, httpx2.ConnectTimeout) for cause in causes):
        return Fault(FailureKind.CONNECTION, "Could not connect to the model server.")
    if isinstance(error, TimeoutError | sdk.APITimeoutError | httpx2.TimeoutException):
        return Fault(FailureKind.TIMEOUT, "The model server did not answer in time.")
    if isinstance(error, sdk.APIConnectionError | httpx2.HTTPError | OSError):
        if any(isinstance(cause, ssl.SSLCertVerificationError) for cause in causes):
            return Fault(FailureKind.CONNECTION, "The model server's certificate is not trusted.")
        if any(isinstance(cause, httpx2.ConnectError) for cause in causes):
            return Fault(FailureKind.CONNECTION, "Could not connect to the model server.")
        return Fault(FailureKind.CONNECTION, "The connection to the model server broke.")
    if isinstance(error, sdk.APIError):
        response = getattr(error, "response", None)
        words = str(error.body)[:2_000].lower()
        if response is None or response.is_success:
            return _error_event(words)
        return _error_status(response.status_code, response.headers, words)
    if isinstance(error, ValueError | RecursionError):
        return Fault(FailureKind.MALFORMED, "The model server sent broken JSON or UTF-8.")
    return None


def _causes(error: BaseException | None) -> list[BaseException]:
    causes: list[BaseException] = []
    while error is not None and error not in causes:
        causes.append(error)
        error = error.__cause__ or error.__context__
    return causes


def _lasting_fault(words: str) -> str | None:
    return next((hint for phrases, hint in _BY_PHRASE.items() if any(p in words for p in phrases)), None)


def _error_event(words: str) -> Fault:
    hint = _lasting_fault(words)
    about_setup = hint not in (None, _TOO_LONG) or any(name in words for name in _SETUP_EVENTS)
    rejected = about_setup or hint or "invalid_request_error" in words
    detail = f"The model server reported an error during its answer. {hint or ''}".strip()
    return Fault(
        FailureKind.REJECTED if rejected else FailureKind.OVERLOADED, detail, about_setup=about_setup
    )


def _error_status(status: int, headers: Mapping[str, str], words: str) -> Fault:
    lasting = _lasting_fault(words)
    busy = not lasting and (status in _BUSY_STATUSES or status >= 500)
    hint = lasting or _BY_STATUS.get(status, "Check MAILWARD_MODEL_URL." if status < 400 else "")
    detail = f"The model server answered HTTP {status}. {hint}".strip()
    about_setup = lasting != _TOO_LONG and (bool(lasting) or status in _SETUP_STATUSES or status < 400)
    kind = FailureKind.OVERLOADED if busy else FailureKind.REJECTED
    return Fault(kind, detail, status, _retry_after(headers), about_setup)


def _retry_after(headers: Mapping[str, str]) -> float | None:
    value = headers.get("retry-after", "")
    try:
        if "retry-after-ms" in headers:
            seconds = float(headers["retry-after-ms"]) / 1_000
        elif ":" in value:
            seconds = (parsedate_to_datetime(value) - datetime.now(UTC)).total_seconds()
        else:
            seconds = float(value)
    except (ValueError, TypeError, OverflowError):
        return None
    return max(0.0, seconds) if math.isfinite(seconds) else None
