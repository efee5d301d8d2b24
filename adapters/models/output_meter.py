"""Notices a stream that has passed its output cap, before the server says how many tokens it wrote."""

import math
import re

# No tokenizer has longer tokens of letters and digits, or of anything else. The bound must be safe, since
# passing it pauses the model, and a sender can steer what the model writes.
_LONGEST_WORD_BYTES = 24
_LONGEST_OTHER_BYTES = 128
_WORD = re.compile(rb"[0-9A-Za-z\x80-\xff]+")
_USUAL_TOKEN_BYTES = 3


class OutputMeter:
    def __init__(self, cap: int) -> None:
        self.cap = cap
        self._written = bytearray()
        self._next_count = cap

    def passes_cap_with(self, piece: str) -> bool:
        self._written += piece.encode(errors="replace")
        # A token is at least a byte, so there is little to gain from counting more often.
        if len(self._written) <= self._next_count:
            return False
        self._next_count = len(self._written) + self.cap
        return self._fewest_tokens() > self.cap

    @property
    def likely_tokens(self) -> int:
        return max(self._fewest_tokens(), len(self._written) // _USUAL_TOKEN_BYTES)

    def _fewest_tokens(self) -> int:
        words = [len(word) for word in _WORD.findall(self._written)]
        other = len(self._written) - sum(words)
        in_words = sum(math.ceil(length / _LONGEST_WORD_BYTES) for length in words)
        return max(in_words, other // _LONGEST_OTHER_BYTES)
