"""What marks an alert, so that neither it nor an answer to it can reach an agent."""

from uuid import UUID

from mailward.domain.mail import ParsedMail

SUBJECT_MARK = "[Mailward alert]"
_ID_START = "<mailward.alert."


def alert_id(key: UUID, domain: str) -> str:
    return f"{_ID_START}{key.hex}@{domain}>"


def is_about_alert(parsed: ParsedMail) -> bool:
    """The subject gives away a responder that cites nothing. A forged mark holds up only its own mail."""
    ids = (parsed.header_id or "", *parsed.references)
    return SUBJECT_MARK in parsed.subject or any(each.startswith(_ID_START) for each in ids)
