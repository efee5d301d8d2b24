"""Naming what went wrong with a call."""

import math
import ssl
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from types import ModuleType

from attrs import evolve, frozen

from mailward.adapters.models.complaints import Cause, Complaint, complaint
from mailward.adapters.models.stream import BadStream, ErrorEvent
from mailward.domain.agents.model import REFUSED, FailureKind

_BUSY_STATUSES = (408, 409, 425, 429)
_SETUP_STATUSES = (401, 402, 403, 404, 405)
_BY_STATUS = {
    401: "It did not accept the key.",
    403: "The key may not use this model.",
    404: "Check MAILWARD_MODEL and MAILWARD_MODEL_URL.",
    413: "The prompt is too large.",
    429: "Its rate limit is reached.",
}
# Faults that waiting does not mend. The first are the operator's, and the others come from one prompt.
_SETUP_CAUSES = {
    Cause.SPENDING_LIMIT: "The account has reached its spending limit, or is out of credit.",
    Cause.BAD_KEY: _BY_STATUS[401],
    Cause.NEEDS_RESPONSES: "This model needs the Responses API: set MAILWARD_MODEL to openai-responses:NAME.",
    Cause.CAP_FIELD: "Check the output cap's name in MAILWARD_MODEL_CAP_FIELD.",
    Cause.NO_TOOLS: "Tool calling is off or the model does not support it.",
}
_PROMPT_CAUSES = {
    Cause.REFUSAL: (FailureKind.REFUSED, REFUSED),
    Cause.TOO_LONG: (FailureKind.TOO_LONG, "The prompt does not fit the model's context."),
    Cause.NO_PICTURES: (FailureKind.REJECTED, "The model takes no images."),
}
_SETUP_EVENTS = ("permission_error", "not_found")
_PROMPT_EVENTS = ("invalid_request_error", "image")


@frozen
class Fault:
    kind: FailureKind
    detail: str
    status: int | None = None
    retry_after_seconds: float | None = None
    about_setup: bool = False
    cause: Cause | None = None


def fault(error: Exception, sdk: ModuleType, sent: str, secrets: Sequence[str]) -> Fault | None:
    """None for an error that is not the call's. Its detail quotes neither the text `sent` nor a secret."""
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
    if isinstance(error, ErrorEvent | sdk.APIError):
        return _reported(error, complaint(error.body, sent, secrets))
    if isinstance(error, ValueError | RecursionError):
        return Fault(FailureKind.MALFORMED, "The model server sent broken JSON or UTF-8.")
    return None


def _causes(error: BaseException | None) -> list[BaseException]:
    causes: list[BaseException] = []
    while error is not None and error not in causes:
        causes.append(error)
        error = error.__cause__ or error.__context__
    return causes


def _reported(error: Exception, said: Complaint) -> Fault:
    response = getattr(error, "response", None)
    if response is None or response.is_success:
        opening, found = "The model server reported an error during its answer.", _error_event(said.labels)
    else:
        opening = f"The model server answered HTTP {response.status_code}."
        found = _error_status(response.status_code, response.headers)
    cause = Cause.SPENDING_LIMIT if found.status == 402 else said.cause
    if cause in _SETUP_CAUSES:
        found = evolve(found, kind=FailureKind.REJECTED, detail=_SETUP_CAUSES[cause], about_setup=True)
    elif cause in _PROMPT_CAUSES:
        kind, hint = _PROMPT_CAUSES[cause]
        found = evolve(found, kind=kind, detail=hint, about_setup=False)
    words = (opening, found.detail, said.message and f"It said: {said.message}")
    return evolve(found, detail=" ".join(filter(None, words)), cause=cause)


def _error_event(labels: str) -> Fault:
    about_setup = any(name in labels for name in _SETUP_EVENTS)
    rejected = about_setup or any(name in labels for name in _PROMPT_EVENTS)
    return Fault(FailureKind.REJECTED if rejected else FailureKind.OVERLOADED, "", about_setup=about_setup)


def _error_status(status: int, headers: Mapping[str, str]) -> Fault:
    kind = FailureKind.OVERLOADED if status in _BUSY_STATUSES or status >= 500 else FailureKind.REJECTED
    hint = _BY_STATUS.get(status, "Check MAILWARD_MODEL_URL." if status < 400 else "")
    return Fault(kind, hint, status, _retry_after(headers), status in _SETUP_STATUSES or status < 400)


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
