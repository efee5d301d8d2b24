"""Whose allowance of runs a mail uses when only `*` admitted it."""

from uuid import UUID

from mailward.domain.addresses.allowlist import ANYONE
from mailward.domain.addresses.spelling import domain_of
from mailward.domain.addresses.suffixes import registered_domain
from mailward.domain.inboxes.inbound import InboundEmail, digest
from mailward.domain.replies.reply import recipient_key

# At these, different addresses are different people, and each one takes some trouble to get.
_PUBLIC_MAILBOXES = frozenset(
    """
    126.com 163.com aol.com comcast.net fastmail.com free.fr gmail.com gmx.com gmx.de gmx.net googlemail.com
    hotmail.co.uk hotmail.com hotmail.fr icloud.com live.com mail.com mail.ru me.com msn.com naver.com
    orange.fr outlook.com proton.me protonmail.com qq.com t-online.de web.de yahoo.co.jp yahoo.co.uk
    yahoo.com yahoo.fr yandex.ru zoho.com
    """.split()  # noqa: SIM905
)


def sender_key(mail: InboundEmail) -> UUID | None:
    return recipient_key(mail.owner_id, mail.sender) if mail.matched_pattern == ANYONE else None


def domain_key(mail: InboundEmail) -> UUID | None:
    """Whoever owns a domain can make up any number of addresses and subdomains in it."""
    registered = registered_domain(domain_of(mail.sender))
    if mail.matched_pattern != ANYONE or registered in _PUBLIC_MAILBOXES:
        return None
    return digest(mail.owner_id.hex, registered)
