"""JSON from a provider. Fields come and go, so one that is absent or of another type reads as empty."""

import json
from contextlib import suppress

from attrs import field, frozen

from mailward.domain.errors import invalid
from mailward.domain.shared.text import storable


@frozen
class Json:
    value: object = field(default=None, repr=False)

    @classmethod
    def parse(cls, text: bytes | str) -> "Json":
        """Empty if the text is no JSON."""
        # Not orjson, which refuses a whole mail over one lone surrogate.
        with suppress(ValueError, RecursionError):
            return cls(json.loads(text))
        return cls()

    @classmethod
    def demand(cls, text: bytes | str, field: str = "body") -> "Json":
        parsed = cls.parse(text)
        if not isinstance(parsed.value, dict | list):
            raise invalid(field, "is not a JSON object or array.")
        return parsed

    def __getitem__(self, name: str) -> "Json":
        return Json(self.value.get(name) if isinstance(self.value, dict) else None)

    @property
    def text(self) -> str:
        return storable(self.value) if isinstance(self.value, str) else ""

    @property
    def utf8(self) -> bytes:
        return self.value.encode(errors="replace") if isinstance(self.value, str) else b""

    @property
    def items(self) -> list["Json"]:
        return [Json(item) for item in self.value] if isinstance(self.value, list) else []

    @property
    def texts(self) -> list[str]:
        return [item.text for item in self.items]
