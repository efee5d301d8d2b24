"""A reply as header values and as MIME. No field can add a header or a recipient."""

import re
from email.header import Header
from email.headerregistry import HeaderRegistry
from email.message import EmailMessage
from email.policy import SMTPUTF8
from email.utils import format_datetime, quote
from functools import lru_cache
from hashlib import sha256

from mailward.domain.addresses.spelling import domain_of, normal_address
from mailward.domain.mail import Mailbox
from mailward.domain.outgoing import AUTOMATIC_REPLY_HEADERS, OutgoingMail
from mailward.domain.shared.text import one_line, storable

_MAX_LINE = 998  # RFC 5322 2.1.1
_FOLDED_LINE = 76
_MAX_SUBJECT = 600
_MAX_NAME = 200
_MESSAGE_ID = re.compile(r"<[!-;=?-~]{1,900}>")
_BASE64 = re.compile(r"[A-Za-z0-9+/=]{1,900}")
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f]")


class _KeptHeaders(HeaderRegistry):
    """The library makes a class for each header, and parses the same few content headers again and again."""

    __getitem__ = lru_cache(32)(HeaderRegistry.__getitem__)
    __call__ = lru_cache(32)(HeaderRegistry.__call__)


# Left to itself, the library would decode encoded words in our values, and encode a long message id.
_POLICY = SMTPUTF8.clone(refold_source="none", header_factory=_KeptHeaders())


class Unsendable(ValueError):
    """No attempt can ever send this mail. The message names the cause."""


def wire_address(address: str) -> str:
    """With an ASCII domain. The local part is its owner's to interpret, so it stays as it is."""
    normal = normal_address(address)
    # Some receivers decode an encoded word even in an address, and so would read another address.
    if normal is None or not address.isprintable() or "=?" in address:
        raise Unsendable("The sender or the recipient is not one plain email address.")
    return f"{address.strip().rpartition('@')[0]}@{domain_of(normal)}"


def _line(text: str, limit: int) -> str:
    return one_line(_CONTROLS.sub(" ", storable(text)), limit)


def _literal(text: str, limit: int) -> str:
    # A provider's API takes text and may pass an encoded word through, for the reader to decode.
    return _line(text, limit).replace("=?", "= ?")


def subject_text(mail: OutgoingMail) -> str:
    """For an API that does the encoding itself."""
    return _literal(mail.subject, _MAX_SUBJECT)


def body_text(mail: OutgoingMail) -> str:
    return storable(mail.text)


def body_html(mail: OutgoingMail) -> str | None:
    return mail.html and storable(mail.html)


def sender_name(mail: OutgoingMail) -> str:
    """For an API that does the encoding itself."""
    return _literal(mail.sender.name, _MAX_NAME)


def sender_text(mail: OutgoingMail) -> str:
    """For an API that takes name and address in one string."""
    return _named(sender_name(mail), wire_address(mail.sender.address))


def _named(name: str, address: str) -> str:
    return f'"{quote(name)}" <{address}>' if name else address


def _usable(header_id: str) -> bool:
    return _MESSAGE_ID.fullmatch(header_id) is not None and "=?" not in header_id


def reply_headers(mail: OutgoingMail) -> dict[str, str]:
    """What threads the reply and marks it as automatic, unfolded. Malformed ids are left out."""
    ids = {
        "Message-ID": (mail.header_id,),
        "In-Reply-To": (mail.in_reply_to or "",),
        "References": mail.references,
    }
    headers = {name: " ".join(filter(_usable, values)) for name, values in ids.items()}
    if thread := mail.outlook_thread:
        headers["Thread-Index"] = thread.index if _BASE64.fullmatch(thread.index) else ""
        # An API passes headers on as they are, so this one is encoded here.
        topic = _line(thread.topic, _MAX_SUBJECT)
        headers["Thread-Topic"] = " ".join(_folded("Thread-Topic", topic, _charset(topic)).split())
    headers |= AUTOMATIC_REPLY_HEADERS
    if not mail.is_reply:
        headers["Auto-Submitted"] = "auto-generated"
    return {name: value for name, value in headers.items() if value}


def _charset(text: str) -> str:
    """Text that looks like an encoded word is encoded too, so that it is read back as it is."""
    return "us-ascii" if text.isascii() and "=?" not in text else "utf-8"


def _folded(name: str, text: str, charset: str) -> str:
    if charset == "us-ascii" and len(name) + len(text) < _FOLDED_LINE:
        return text
    if charset == "us-ascii" and len(text.partition(" ")[0]) > 60:
        # Some readers keep the space of a fold that comes before the first word.
        return "\r\n ".join(text.split(" "))
    return Header(text, charset, header_name=name).encode(linesep="\r\n", splitchars=" ")


def _from(sender: Mailbox) -> str:
    name, address = _line(sender.name, _MAX_NAME), wire_address(sender.address)
    if _charset(name) == "us-ascii":
        return _named(name, address)
    return f"{_folded('From', name, 'utf-8')}\r\n <{address}>"


def compose(mail: OutgoingMail) -> bytes:
    """Seven-bit, unless an address has an international local part (RFC 6532). Raises Unsendable."""
    message, text = EmailMessage(_POLICY), body_text(mail)
    message.set_raw("From", _from(mail.sender))
    message.set_raw("To", wire_address(mail.recipient))
    subject = _line(mail.subject, _MAX_SUBJECT)
    message.set_raw("Subject", _folded("Subject", subject, _charset(subject)))
    message.set_raw("Date", format_datetime(mail.date))
    for name, value in reply_headers(mail).items():
        message.set_raw(name, _folded(name, value, "us-ascii"))
    plain = text.isascii() and all(len(line) <= _MAX_LINE for line in text.split("\n"))
    message.set_content(text, cte="7bit" if plain else "quoted-printable")
    if html := body_html(mail):
        message.add_alternative(html, subtype="html", cte="quoted-printable")
        # Each attempt gives the same bytes, and no text can hold its own hash.
        message.set_boundary(f"=_{sha256((text + html).encode()).hexdigest()[:32]}")
    return message.as_bytes()
