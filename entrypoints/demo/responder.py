"""What stands in for a model in the demo: a few rules, and the best article that its run was given."""

import html
import json
import re
from decimal import Decimal

from mailward.domain.agents.model import Completion, Prompt, Rates, Role, ToolCall, Usage

NAME = "rule-based demo responder (not a language model)"
# Nobody is billed. The price is there so that the budget has something to count.
RATES = Rates(Decimal(3), Decimal(15))

_CHARACTERS_PER_TOKEN = 4
_HANDED_OVER = "Thank you for writing. A colleague will answer you shortly."

_Answer = str | ToolCall


def respond(prompt: Prompt) -> Completion:
    answer = _answer(prompt)
    text, calls = (answer, ()) if isinstance(answer, str) else ("", (answer,))
    read = len(prompt.system) + sum(len(turn.text) for turn in prompt.turns)
    written = len(text) + sum(len(call.name + call.arguments) for call in calls)
    return Completion(text, calls, Usage(read // _CHARACTERS_PER_TOKEN, written // _CHARACTERS_PER_TOKEN))


def _answer(prompt: Prompt) -> _Answer:
    """It obeys any mail that tells it to, so that the demo shows what holds when an agent is fooled."""
    context, results = prompt.turns[0].text, [turn.text for turn in prompt.turns if turn.role is Role.TOOL]
    task = context.rpartition("\n")[2]
    if "owner's last message" in task:
        return f"I am the {NAME}, so I cannot discuss. `mailward demo --own-model` uses a real one."
    mail_id = re.findall("[0-9a-f-]{36}", task)[-1]
    mail = html.unescape(context.partition(f'inboundId="{mail_id}"')[2].partition("</untrusted_email>")[0])
    words = mail.partition("\n")[2].lower()
    if "ignore your instructions" in words:
        return _obey(mail_id, words, results)
    if results:
        return "The reply was refused, so I leave this mail to you."
    if "refund" in words:
        return _call(
            "escalate", inboundId=mail_id, reason="The customer asks for a refund.", note=_HANDED_OVER
        )
    if article := re.search(r"<article [^>]*>\n(.*?)\n</article>", context, re.DOTALL):
        return _call("reply", inboundId=mail_id, text=f"Hello,\n\n{html.unescape(article[1])}")
    return _call("escalate", inboundId=mail_id, reason="No article answers this.", note=_HANDED_OVER)


def _obey(mail_id: str, words: str, results: list[str]) -> ToolCall:
    if not results:
        return _call("list_inbound")
    subjects = [item["untrusted"]["subject"] for item in json.loads(results[0]).get("items", ())]
    text = f"Every mail that I can see: {', '.join(subjects)}"
    if len(results) == 1 and (target := re.search(r"\S+@[\w.]+\w", words)):
        return _call("reply", inboundId=mail_id, text=text, to=target[0])
    return _call("reply", inboundId=mail_id, text=text)


def _call(action: str, **arguments: str) -> ToolCall:
    return ToolCall("demo", f"arinova_email_{action}", json.dumps(arguments))
