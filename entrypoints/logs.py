"""Structured logs on standard error: JSON lines, or plain ones on a terminal."""

import logging
import sys
import traceback

import structlog
from structlog.typing import EventDict, WrappedLogger

# At their own info level these log arguments, URLs and addresses.
_LIBRARIES = ("aiohttp", "anthropic", "botocore", "httpx2", "imapclient", "mcp", "openai", "procrastinate")


def configure_logging(level: str) -> None:
    renderer = structlog.dev.ConsoleRenderer() if sys.stderr.isatty() else structlog.processors.JSONRenderer()
    handler = logging.StreamHandler()
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            foreign_pre_chain=[
                structlog.stdlib.add_log_level,
                structlog.stdlib.add_logger_name,
                structlog.processors.TimeStamper(fmt="iso"),
                _own_fields,
                _frames_only,
            ],
            processors=[structlog.stdlib.ProcessorFormatter.remove_processors_meta, renderer],
        )
    )
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("mailward").setLevel(level.upper())
    for name in _LIBRARIES:
        logging.getLogger(name).setLevel(logging.WARNING)
    # It repeats every failed connection, which our own adapter has already reported once.
    logging.getLogger("psycopg").setLevel(logging.ERROR)


def _own_fields(_: WrappedLogger, __: str, event: EventDict) -> EventDict:
    return {**event, **getattr(event.get("_record"), "fields", {})}


def _frames_only(_: WrappedLogger, __: str, event: EventDict) -> EventDict:
    """An exception's message can quote a mail or a row, so only its type and its frames are logged."""
    _, error, trace = event.pop("exc_info", None) or (None, None, None)
    if error is not None:
        event["exception"] = "".join(traceback.format_tb(trace)) + type(error).__name__
    return event
