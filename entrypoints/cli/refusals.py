"""Refusals in the command line's own terms."""

from mailward.domain.errors import BadArgument, Refusal, Risk, Unconfirmed
from mailward.domain.usecases.accounts.owners import OnlyOperator
from mailward.domain.usecases.operations.directory import Ambiguous, NoOwner

_NAMED_IN_AN_ERROR = 5
_FLAGS = {"from": "since", "to": "until"}
# Commands check their input as the API does, under its names.
_FLAGS_OF_FIELDS = {
    "idempotencyKey": "--key",
    "inboundIds": "--mail",
    "last": "--last",
    "q": "--search",
    "sample.sender": "--from",
    "sample.subject": "--subject",
    "sample.text": "--text",
    "webhookUrl": "--webhook-url",
}
_TO_CONFIRM = {
    Risk.STALE: "Add --even-if-stale to send it anyway.",
    Risk.DUPLICATE: "Add --even-if-sent to send it again.",
}


def worded(refusal: Refusal) -> str:
    match refusal:
        case BadArgument():
            return f"--{_FLAGS.get(refusal.argument, refusal.argument.replace('_', '-'))}: {refusal.problem}"
        case Refusal(details={"field": str(field)}) if field in _FLAGS_OF_FIELDS:
            return _FLAGS_OF_FIELDS[field] + refusal.message.removeprefix(field)
        case Unconfirmed():
            advice = _TO_CONFIRM.get(refusal.risk, "")
        case Ambiguous(what=what, names=names):
            listed = ", ".join(names[:_NAMED_IN_AN_ERROR]) + (", …" if names[_NAMED_IN_AN_ERROR:] else "")
            advice = f"Name one with --{what}: {listed}"
        case NoOwner():
            advice = "The first `mailward serve` makes one, and so does `mailward owner add`."
        case OnlyOperator():
            advice = "Add another with `owner add EMAIL --operator`."
        case _:
            advice = ""
    return f"{refusal.message} {advice}"
