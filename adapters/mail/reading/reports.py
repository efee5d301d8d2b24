"""What a bounce (RFC 3464) or a feedback report (RFC 5965) says about a mail of ours."""

import re

from mailward.adapters.mail.reading import headers
from mailward.adapters.mail.reading.mime import Part
from mailward.domain.mail import Automatic, DeliveryReport, Trouble
from mailward.domain.mail.automatic import FEEDBACK_TYPE, STATUS_TYPES, bounce_trouble, feedback_trouble
from mailward.domain.mail.quoting import ATTACHED_MARK
from mailward.domain.shared.text import one_line

MAX_DETAIL_CHARS = 300
_READ_CHARS = 64 * 1024
_NOTICE_CHARS = 4_000

_FOLD = re.compile(r"\n[ \t]+")
_FIELD = re.compile(r"(?m)^[> \t]{0,8}([A-Za-z-]{2,30}) ?:[ \t]*(.*)")
_RETURNED_HEADERS = re.compile(r"(?im)^[> \t]{0,8}(?:received|return-path|message-id|dkim-signature):")
_ADDRESS = re.compile(r"(?<![\w.+=-])[\w.+=-]{1,64}@[\w-]{1,63}(?:\.[\w-]{1,63}){1,8}")
_STATUS = re.compile(r"(?<![\d.])[245]\.\d\.\d{1,3}(?!\.?\d)")
_SMTP_REPLY = re.compile(r"(?<![\w.-])([45])[0-7]\d[ -].*")
_COPY_TYPES = ("rfc822", "/global", "-headers")
_NOT_RECIPIENTS = ("postmaster@", "mailer-daemon@")


def delivery_report(
    kind: Automatic | None, fields: headers.Headers, root: Part, text: str
) -> DeliveryReport | None:
    if kind not in (Automatic.BOUNCE, Automatic.FEEDBACK_REPORT):
        return None
    # A gateway may wrap the real report in a notice of its own.
    wrapped = (part.children[0] for part in root.children if part.node.is_message)
    parts = list(next((m for m in (root, *wrapped) if m.type == "multipart/report"), root).own_parts())
    machine_part = next((part for part in parts if part.type in (*STATUS_TYPES, FEEDBACK_TYPE)), None)
    own_text = text[:_READ_CHARS].partition(ATTACHED_MARK)[0]
    # Some servers put the report's fields into the text.
    statement = machine_part.text()[:_READ_CHARS] if machine_part else own_text
    original = _original(parts, own_text)
    cited = (headers.own_id(original), *reversed(headers.references(original)), *headers.references(fields))
    ids = tuple(dict.fromkeys(filter(None, cited)))
    if kind is Automatic.FEEDBACK_REPORT:
        return _complaint(_fields(statement), original, ids)
    return (
        _stated_bounce(statement, ids)
        if "-recipient:" in statement.lower()
        else _worded_bounce(fields, own_text, ids)
    )


def _fields(text: str) -> headers.Headers:
    found: dict[str, list[str]] = {}
    for name, value in _FIELD.findall(_FOLD.sub(" ", text)) or _FIELD.findall(text):
        found.setdefault(name.lower(), []).append(value)
    return found


def _original(parts: list[Part], text: str) -> headers.Headers:
    for part in parts:
        # Some servers paste the returned mail's headers in as those of a part.
        returned = (part.children[0] if part.node.is_message else part).headers
        if "message-id" in returned and part is not parts[0]:
            return returned
    copies = [part for part in parts if part.is_attached or part.type.endswith(_COPY_TYPES)]
    for copy in (*(part.text()[:_READ_CHARS] for part in copies[:3]), text):
        # The second reading is for a copy that the report indents.
        for found in (_fields(copy), _fields(_FOLD.sub("\n", copy))):
            if "message-id" in found:
                return found
    return {}


def _addresses(text: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(_ADDRESS.findall(text)))[: headers.MAX_ADDRESSES]


def _complaint(
    report: headers.Headers, original: headers.Headers, ids: tuple[str, ...]
) -> DeliveryReport | None:
    feedback_type = headers.first(report, "feedback-type").strip().lower()
    trouble = feedback_trouble(feedback_type)
    named = (
        report.get("original-rcpt-to") or original.get("x-hmxmroriginalrecipient") or original.get("to", ())
    )
    detail = one_line(feedback_type or "abuse", MAX_DETAIL_CHARS)
    return None if trouble is None else DeliveryReport(trouble, ids, detail, _addresses(" ".join(named)))


def _stated_bounce(statement: str, ids: tuple[str, ...]) -> DeliveryReport | None:
    """Of recipients with different fates, only those with the worst are named."""
    failures: dict[Trouble | None, list[tuple[str, str]]] = {}
    for block in statement.split("\n\n"):
        fields = _fields(block.strip())
        recipient = " ".join((*fields.get("original-recipient", ()), *fields.get("final-recipient", ())))
        if recipient:
            action = headers.first(fields, "action").lower().strip().partition(" ")[0]
            status = headers.first(fields, "status").strip()
            diagnosis = headers.first(fields, "diagnostic-code").split(";", 1)[-1]
            failures.setdefault(bounce_trouble(action, status, diagnosis), []).append(
                (recipient, diagnosis or status)
            )
    for trouble in (Trouble.HARD_BOUNCE, Trouble.UNDELIVERED, Trouble.SOFT_BOUNCE):
        if failed := failures.get(trouble):
            recipients = _addresses(" ".join(recipient for recipient, _ in failed))
            return DeliveryReport(trouble, ids, one_line(failed[0][1], MAX_DETAIL_CHARS), recipients)
    return None


def _worded_bounce(fields: headers.Headers, text: str, ids: tuple[str, ...]) -> DeliveryReport | None:
    notice = (_RETURNED_HEADERS.split(text, 1)[0].strip() or text)[:_NOTICE_CHARS]
    reply = _SMTP_REPLY.search(notice)
    enhanced = _STATUS.search(reply[0]) if reply else None
    status = enhanced[0] if enhanced else f"{reply[1]}.0.0" if reply else ""
    subject = headers.readable(headers.first(fields, "subject"), MAX_DETAIL_CHARS)
    trouble = bounce_trouble("", status, f"{subject}\n{notice}")
    if trouble is None:
        return None
    ours = {mailbox.address.lower() for mailbox in headers.mailboxes(fields, "to")}
    named = _addresses(" ".join(fields.get("x-failed-recipients", ())) or notice)
    recipients = tuple(
        a for a in named if a.lower() not in ours and not a.lower().startswith(_NOT_RECIPIENTS)
    )
    return DeliveryReport(trouble, ids, one_line(reply[0] if reply else notice, MAX_DETAIL_CHARS), recipients)
