"""What a person has added to a PDF's page: filled fields, ticks and notes. They are no part of its text."""

import re
from collections.abc import Iterator
from html import unescape
from typing import Any

from pypdf import PageObject
from pypdf.generic import DictionaryObject, NullObject, StreamObject

from mailward.adapters.mail.reading.decoding import decoded

# The flags of an annotation and of a button (ISO 32000, 12.5.3 and 12.7.4.2).
_HIDDEN = 1 << 1 | 1 << 5
_RADIO, _PUSH = 1 << 15, 1 << 16
_DEEPEST_FIELD = 20
_TAG = re.compile(r"<[^<>]*+>")


def entries(page: PageObject) -> Iterator[str]:
    listed = _value(page, "/Annots")
    for reference in listed if isinstance(listed, list) else ():
        mark = reference.get_object()
        if not isinstance(mark, DictionaryObject) or int(_value(mark, "/F") or 0) & _HIDDEN:
            continue
        kind = _value(mark, "/Subtype")
        if kind == "/Widget":
            if answer := _answer(mark):
                name = _words(_inherited(mark, "/TU") or _inherited(mark, "/T"))
                yield f"[Field] {name}: {answer}"
        elif kind not in ("/Link", "/Popup"):
            note = _words(_value(mark, "/Contents")) or unescape(_TAG.sub(" ", _words(_value(mark, "/RC"))))
            if note.strip():
                yield f"[Note] {' '.join(note.split())}"


def _answer(widget: DictionaryObject) -> str:
    kind, value = _inherited(widget, "/FT"), _inherited(widget, "/V")
    options = [each.get_object() for each in _inherited(widget, "/Opt") or ()]
    if kind == "/Sig":
        return "signed" if value else ""
    if kind != "/Btn":
        # A list stores a code for its choice, and shows the words that are paired with it.
        shown = {_words(each[0]): _words(each[-1]) for each in options if isinstance(each, list) and each}
        chosen = map(_words, value if isinstance(value, list) else [value])
        return ", ".join(shown.get(each, each) for each in chosen)
    flags = int(_inherited(widget, "/Ff") or 0)
    state = _words(_value(widget, "/AS") or value).removeprefix("/")
    if state in ("", "Off") or flags & _PUSH:
        return "" if flags & (_RADIO | _PUSH) else "not ticked"
    state = {str(at): _words(each) for at, each in enumerate(options)}.get(state, state)
    return "ticked" if state in ("Yes", "On") and not flags & _RADIO else f"{state} (ticked)"


def _value(owner: DictionaryObject, key: str) -> Any:
    value = owner.get(key, NullObject()).get_object()
    return None if isinstance(value, NullObject) else value


def _inherited(field: Any, key: str) -> Any:
    for _ in range(_DEEPEST_FIELD):
        if not isinstance(field, DictionaryObject):
            break
        if (value := _value(field, key)) is not None:
            return value
        field = _value(field, "/Parent")
    return None


def _words(value: Any) -> str:
    value = value and value.get_object()
    if isinstance(value, StreamObject):
        value = value.get_data()
    return (decoded(value) if isinstance(value, bytes) else str(value or "")).strip()
