"""What a server's error says. It may quote the prompt or the key, and neither is believed or shown."""

from collections.abc import Sequence
from enum import Enum, auto

from attrs import frozen

from mailward.domain.shared.text import one_line, storable

_MESSAGE_LENGTH = 400
# A stretch this long that the prompt also has is a quotation, and so is a shorter line of it.
_QUOTED_LENGTH = 20
_QUOTED_LINE_LENGTH = 8


class Cause(Enum):
    REFUSAL = auto()
    SPENDING_LIMIT = auto()
    BAD_KEY = auto()
    TOO_LONG = auto()
    NO_PICTURES = auto()
    NEEDS_RESPONSES = auto()
    CAP_FIELD = auto()
    NO_TOOLS = auto()


# The first that matches wins: vLLM names the cap's field when a prompt is too long.
_PHRASES = {
    Cause.REFUSAL: (
        "invalid_prompt",
        "_policy",
        "content_filter",
        "requires moderation",
        "content exists risk",
    ),
    Cause.SPENDING_LIMIT: (
        "insufficient_quota",
        "credit_balance",
        "credit balance is too low",
        "billing_error",
        "api usage limits",
        "billing_hard_limit",
        "spend_limit",
        "spending cap",
        "key limit exceeded",
    ),
    Cause.BAD_KEY: ("authentication_error", "invalid_api_key", "api key not valid", "valid api key"),
    Cause.TOO_LONG: (
        "context_length",
        "context length",
        "context size",
        "context window",
        "context limit",
        "prompt is too long",
    ),
    Cause.NO_PICTURES: (
        "support image",
        "image input is not supported",
        "required for image input",
        "not a multimodal model",
        "image_url is only supported",
        "unknown variant `image_url`",
    ),
    Cause.NEEDS_RESPONSES: ("v1/responses",),
    Cause.CAP_FIELD: ("max_completion_tokens",),
    Cause.NO_TOOLS: ("not support tools", "--jinja", "--enable-auto-tool-choice", "support tool use"),
}


@frozen
class Complaint:
    # The error's code and type, in lower case.
    labels: str
    # Fit for any owner to read.
    message: str
    cause: Cause | None


def complaint(body: object, sent: str, secrets: Sequence[str]) -> Complaint:
    """`sent` is the prompt's text. A phrase from it proves nothing, since a sender may have put it there."""
    error = _error_in(body)
    labels = " ".join(str(error.get(name) or "") for name in ("code", "type")).lower()
    message = storable(str(error.get("message") or error.get("detail") or ""))
    said, written = message[:2_000].lower(), sent.lower()
    causes = (
        cause
        for cause, phrases in _PHRASES.items()
        if any(phrase in labels or (phrase in said and phrase not in written) for phrase in phrases)
    )
    for secret in secrets:
        message = message.replace(secret, "…")
    shown = _without_quotations(one_line(message, _MESSAGE_LENGTH), sent)
    return Complaint(labels, shown, next(causes, None))


def _error_in(body: object) -> dict[str, object]:
    """Gemini wraps its error in a list, Ollama's may be a bare string, and a proxy's is a web page."""
    if isinstance(body, list) and body:
        body = body[0]
    if isinstance(body, dict):
        body = body.get("error") or body
    if isinstance(body, str) and not body.lstrip().startswith("<"):
        return {"message": body}
    return body if isinstance(body, dict) else {}


def _without_quotations(message: str, sent: str) -> str:
    for line in {line.strip() for line in sent.splitlines()}:
        if _QUOTED_LINE_LENGTH <= len(line) < _QUOTED_LENGTH:
            message = message.replace(line, "…")
    sent = " ".join(sent.split())
    quoted: set[int] = set()
    for start in range(len(message) - _QUOTED_LENGTH + 1):
        if message[start : start + _QUOTED_LENGTH] in sent:
            quoted.update(range(start, start + _QUOTED_LENGTH))
    return "".join(
        "…" * (at - 1 not in quoted) if at in quoted else letter for at, letter in enumerate(message)
    )
