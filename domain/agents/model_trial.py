"""One small call that shows whether a model can do what a run needs."""

from mailward.domain.agents.model import Completion, Prompt, Role, Tool, Turn

TRIAL_OUTPUT_TOKENS = 2_048
_TOOL = Tool(
    "confirm",
    "Confirms that tools work.",
    {"type": "object", "properties": {"word": {"type": "string"}}, "required": ["word"]},
)
TRIAL_PROMPT = Prompt(
    "This is a check of the connection.", (Turn(Role.USER, 'Call confirm with the word "ok".'),), (_TOOL,)
)


def called_the_tool(answer: Completion) -> bool:
    return not answer.truncated and any(call.name == _TOOL.name for call in answer.tool_calls)
