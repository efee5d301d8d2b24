"""Notices a server that drops part of a prompt without saying so, from the tokens that it counted."""

import re

from mailward.domain.agents.model import Prompt

# Ollama keeps as much as its context holds, or half of that, give or take a few tokens.
_CONTEXT_STEP = 1_024
_CONTEXT_SLACK = 8
# No server has a smaller context, so a lower count is a server that does not count properly.
_SMALLEST_CONTEXT = 2_000
_WORD = re.compile(r"[^\W_]+")
# Tokenizers seldom make fewer pieces than this does.
_PIECE = re.compile(r"[A-Za-z]{1,12}|[0-9]{1,3}|[^\x00-\x7f\s]{1,6}|[^\w\s]{2,}")


def was_cut(prompt: Prompt, counted: int | None) -> bool:
    if counted is None or counted < _CONTEXT_STEP - _CONTEXT_SLACK:
        return False
    text = "\n".join([*(tool.description for tool in prompt.tools), prompt.text])
    if (counted + _CONTEXT_SLACK) % _CONTEXT_STEP <= 2 * _CONTEXT_SLACK:
        return counted < len(_PIECE.findall(text))
    return _SMALLEST_CONTEXT <= counted < 0.8 * len(_WORD.findall(text))
