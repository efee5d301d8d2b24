"""Refusals as HTTP and MCP callers see them."""

from collections.abc import Mapping
from urllib.parse import urlencode

from attrs import frozen

from mailward.domain.errors import BadArgument, Refusal, Risk, Unconfirmed
from mailward.domain.shared.wire import camel
from mailward.domain.usecases.conversations.chat import InMailbox

_ONCE_CONFIRMED = {
    Risk.STALE: "approve it anyway",
    Risk.DUPLICATE: "send it again",
    Risk.SECOND_ANSWER: "write again",
}


@frozen
class Problem:
    code: str
    message: str
    details: Mapping[str, object]


@frozen
class Failure:
    error: Problem


def failure(refusal: Refusal) -> Failure:
    message, details = refusal.message, {camel(name): value for name, value in refusal.details.items()}
    match refusal:
        case BadArgument():
            details["field"] = camel(refusal.argument)
            message = f"{details['field']}: {refusal.problem}"
        case Unconfirmed():
            details["field"] = (
                "followUp" if refusal.risk is Risk.SECOND_ANSWER else camel(f"confirm_{refusal.risk}")
            )
            message += f" Send {details['field']}: true to {_ONCE_CONFIRMED.get(refusal.risk, 'go ahead')}."
        case InMailbox():
            details["location"] = mailbox_location(refusal)
    return Failure(Problem(refusal.code.value, message, details))


def mailbox_location(found: InMailbox) -> str:
    place: dict[str, object] = {"tab": "inbox", "inbox": found.inbox_id}
    if found.mail_id:
        place |= {"email": found.mail_id, "view": "agent" if found.has_discussion else "mail"}
    return "/email?" + urlencode(place)
