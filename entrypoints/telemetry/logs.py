"""Structured logs on standard error: JSON lines, or plain ones on a terminal."""

from __future__ import annotations

import logging
import re
import sys
import traceback
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from structlog.typing import EventDict, WrappedLogger

_OURS = "mailward"
_WORD = re.compile(r"\S+")
_TOKEN = re.compile("mw_[a-z]+_|whsec_")


def configure_logging(level: str) -> None:
    import structlog  # It brings rich along, which the test kit has no use for.

    renderer = structlog.dev.ConsoleRenderer() if sys.stderr.isatty() else structlog.processors.JSONRenderer()
    handler = logging.StreamHandler()
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            foreign_pre_chain=[
                structlog.stdlib.add_log_level,
                structlog.stdlib.add_logger_name,
                structlog.processors.TimeStamper(fmt="iso"),
                _own_words_only,
                _frames_only,
            ],
            processors=[structlog.stdlib.ProcessorFormatter.remove_processors_meta, renderer],
        )
    )
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    logging.raiseExceptions = False  # its report of a broken log call would print the call's arguments
    logging.getLogger(_OURS).setLevel(level.upper())
    # It repeats every failed connection, which our own adapter has already reported once.
    logging.getLogger("psycopg").setLevel(logging.ERROR)


def fields(**values: object) -> dict[str, object]:
    """For a log call's `extra`. Give it ids, codes and numbers only."""
    return {
        "fields": {
            name: value if isinstance(value, int) else str(value)
            for name, value in values.items()
            if value is not None
        }
    }


def _own_words_only(_: WrappedLogger, __: str, event: EventDict) -> EventDict:
    """A library may quote whatever it was handed, so only the place that spoke is logged."""
    record: logging.LogRecord = event["_record"]
    if record.name.partition(".")[0] != _OURS:
        return {**event, "event": "a library reported a problem", "at": f"{record.pathname}:{record.lineno}"}
    return {**event, "event": _WORD.sub(_masked, event["event"]), **getattr(record, "fields", {})}


def _masked(word: re.Match[str]) -> str:
    """Our own messages can pass on a few words from another server."""
    return "[hidden]" if "@" in word[0] or _TOKEN.search(word[0]) else word[0]


def _frames_only(_: WrappedLogger, __: str, event: EventDict) -> EventDict:
    """An exception's message can quote a mail or a row, so only its type and its frames are logged."""
    _, error, trace = event.pop("exc_info", None) or (None, None, None)
    if error is not None:
        cause = f", from {type(error.__cause__).__name__}" if error.__cause__ else ""
        event["exception"] = "".join(traceback.format_tb(trace)) + type(error).__name__ + cause
    return event
