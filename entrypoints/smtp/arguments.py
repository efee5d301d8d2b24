"""Reading the arguments of SMTP commands (RFC 5321 4.1.2)."""

import re

# A source route is read and dropped (RFC 5321 4.1.1.3). Some devices leave out the angle brackets.
_ADDRESS = r'(?:"(?:[^"\\]|\\.)*+")?+[^\s"<>]*+'
_PATH = re.compile(rf"(?i:(FROM|TO)): *+(?:<(?:@[^:<>\s]*+:)?({_ADDRESS})>|(?=[^ ])({_ADDRESS}))(?: +(.*))?")
MAIL_PARAMETER = re.compile(r"SIZE=([0-9]{1,20})|BODY=(?:7BIT|8BITMIME)|SMTPUTF8|AUTH=\S+")
_CONTROL = re.compile(rb"[\x00-\x1f\x7f]")


def printable(argument: bytes) -> str | None:
    try:
        return None if _CONTROL.search(argument) else argument.decode().strip()
    except UnicodeDecodeError:
        return None


def read_path(argument: str, keyword: str) -> tuple[str, str] | None:
    """The address and the parameters after it."""
    path = _PATH.fullmatch(argument)
    if path is None or path[1].upper() != keyword:
        return None
    return path[2] or path[3] or "", path[4] or ""
