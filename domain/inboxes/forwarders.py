"""Addresses that write on behalf of others, and who the correspondent of their mail is."""

import re
from collections.abc import Iterable, Sequence

from attrs import evolve, frozen

from mailward.domain.addresses.allowlist import parse_patterns
from mailward.domain.addresses.spelling import domain_of, normal_address
from mailward.domain.errors import Refusal, invalid
from mailward.domain.inboxes.inbound import InboundEmail
from mailward.domain.inboxes.inbox import Forwarder, ForwarderKind
from mailward.domain.mail import Authentication, Forwarding, Mailbox, Proof

MAX_FORWARDERS = 50
# Names that web sites send under, and that no person reads.
_FORM_NAME = re.compile(
    r"(?:(?:web|contact|kontakt)[-_.]?)?form(?:s|ular|mail|mailer)?(?:[-_.+][^@]*)?@"
    r"|(?:wordpress|website|www|www-data)@"
)


@frozen
class Suggestion:
    """The forwarder that a mail looks to have come from."""

    address: str
    kind: ForwarderKind
    writer: Mailbox


def parse_forwarders(typed: Iterable[Forwarder]) -> tuple[Forwarder, ...]:
    """An address that is given twice has the later kind."""
    kinds = {forwarder_address(each.address): each.kind for each in typed}
    if len(kinds) > MAX_FORWARDERS:
        raise invalid("forwarders", f"must have at most {MAX_FORWARDERS} entries")
    return tuple(Forwarder(address, kind) for address, kind in kinds.items())


def forwarder_address(typed: str) -> str:
    """Takes an address as people type or paste it."""
    try:
        patterns = parse_patterns([typed])
    except Refusal:
        patterns = ()
    if len(patterns) != 1 or "*" in patterns[0]:
        raise invalid("forwarders", f"{typed[:100]!r} is not one email address")
    return patterns[0]


def kind_of(forwarders: Sequence[Forwarder], address: str | None) -> ForwarderKind | None:
    return next((each.kind for each in forwarders if each.address == address), None)


def taken_from(mail: InboundEmail) -> str | None:
    """The named forwarder that its correspondent wrote through."""
    return mail.forwarding.via if mail.forwarding else None


def correspondents_proof(mail: InboundEmail, of_from: Authentication) -> Proof | None:
    if mail.forwarding and mail.forwarding.via:
        return mail.forwarding.author_proof if mail.authenticated else None
    return of_from.proof


def forwarded(mail: InboundEmail, forwarders: Sequence[Forwarder], *, released: bool = False) -> InboundEmail:
    """The mail with its writer as the correspondent, if it provably comes from a named forwarder.

    The owner's release stands in for the forwarder's proof, but never for the writer's.
    """
    if (said := mail.forwarding) is None:
        return mail
    author = _address(said.author)
    group_kind, author_kind = kind_of(forwarders, said.group), kind_of(forwarders, author)
    if not (group_kind or author_kind):
        return mail
    if not (released or said.author_proof or (group_kind and said.group_proved)):
        return mail
    kind = author_kind or group_kind
    # Anybody can type any address into a form, and a Reply-To is never more than typed.
    proved = kind is ForwarderKind.GROUP and not author_kind and said.author_proof is not None
    writer = (_visitor(said) if author_kind else None) or said.author
    return evolve(
        mail,
        sender=_address(writer),
        sender_as_written=writer.address,
        sender_name=writer.name,
        authenticated=proved,
        automatic=said.automatic_in_form if kind is ForwarderKind.FORM else said.automatic_in_group,
        forwarding=evolve(said, via=author if author_kind else said.group),
    )


def suggestion(mail: InboundEmail) -> Suggestion | None:
    """None where naming a forwarder would give the mail no other correspondent and no answer."""
    if (said := mail.forwarding) is None or said.automatic_in_form:
        return None
    author, visitor = _address(said.author), _visitor(said)
    if said.group and not said.via:
        writer = visitor if author == said.group else said.author
        return Suggestion(said.group, ForwarderKind.GROUP, writer) if writer else None
    if visitor and mail.sender == author and (mail.automatic or _is_misdirected(mail)):
        return Suggestion(author, ForwarderKind.FORM, visitor)
    return None


def may_miss_its_writer(mail: InboundEmail, forwarders: Sequence[Forwarder]) -> bool:
    """Whether a reply to the mail's correspondent might not reach whoever asked."""
    return kind_of(forwarders, mail.sender) is not None or _is_misdirected(mail)


def _is_misdirected(mail: InboundEmail) -> bool:
    asked = [_address(each) for each in mail.forwarding.reply_to] if mail.forwarding else []
    if mail.sender in asked:
        return False
    elsewhere = any(domain_of(each) != domain_of(mail.sender) for each in asked)
    return elsewhere or _FORM_NAME.match(mail.sender) is not None


def _visitor(said: Forwarding) -> Mailbox | None:
    """A form may name the shop's own staff in Reply-To as well. Among several outsiders, we choose none."""
    home = domain_of(_address(said.author))
    found = [each for each in said.reply_to if domain_of(_address(each)) != home] or said.reply_to
    return found[0] if len(found) == 1 else None


def _address(mailbox: Mailbox) -> str:
    return normal_address(mailbox.address) or ""
