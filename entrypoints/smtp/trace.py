"""The Received header that a receiving server puts on top of each mail (RFC 5321 4.4)."""

import re
from datetime import datetime
from email.utils import format_datetime

from mailward.domain.mail import Client

_FIRST_LINE = re.compile(rb"[!-9;-~]{1,200}:[^\r\n]*+(\r?\n)")
_NOT_IN_A_NAME = re.compile(r"[^A-Za-z0-9._:\[\]-]")


def received_header(raw: bytes, client: Client, hostname: str, protocol: str, now: datetime) -> bytes:
    """Empty for a mail that starts with no header, which would read differently below one.

    It names no recipient, since the mail may be for several inboxes.
    """
    if not (first_line := _FIRST_LINE.match(raw)):
        return b""
    helo = _NOT_IN_A_NAME.sub("?", client.helo[:255])
    address = f"IPv6:{client.ip}" if ":" in client.ip else client.ip
    lines = (
        f"Received: from {helo} ([{address}])",
        f"\tby {hostname} (Mailward) with {protocol};",
        f"\t{format_datetime(now)}",
    )
    return b"".join(line.encode() + first_line[1] for line in lines)
