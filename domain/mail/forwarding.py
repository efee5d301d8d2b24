"""Whom a mail says that it was sent for. Only a forwarder that the owner has named is believed."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence

from attrs import evolve

from mailward.domain.addresses.spelling import domain_of, normal_address
from mailward.domain.mail import Automatic, Forwarding, Mailbox
from mailward.domain.mail.automatic import MailFacts, automatic_kind

_MOST_REPLY_ADDRESSES = 3
# Where lists give their own address: Google Groups and ezmlm, RFC 2369, and Mailman.
_GROUP_ADDRESS = {
    "mailing-list": re.compile(r"(?i)^\s*list\s+([^\s;]+)"),
    "list-post": re.compile(r"(?i)<mailto:([^>?]+)"),
    "x-beenthere": re.compile(r"^\s*(\S+)"),
}

Addresses = Callable[[str], Sequence[Mailbox]]


def read_forwarding(mail: MailFacts, addresses: Addresses) -> Forwarding | None:
    """`addresses` reads a header by its lower-case name. None for mail that speaks only for its From."""
    is_list = "list-id" in mail.headers or "mailing-list" in mail.headers
    if not (is_list or "reply-to" in mail.headers) or not (sender := normal_address(mail.author.address)):
        return None
    group = _group(mail.headers, addresses, sender) if is_list else None
    author = (_original_author(addresses) if group == sender else None) or mail.author
    known = (sender, group, normal_address(author.address))
    others = [each for address, each in _by_address(addresses("reply-to")).items() if address not in known]
    if not (group or others):
        return None
    # Those at other domains come first, so that the cut never hides that there is one.
    others.sort(key=lambda each: domain_of(each.address).lower() == domain_of(author.address).lower())
    unlisted = {name: values for name, values in mail.headers.items() if not _marks_a_list(name, values)}
    writer = others[0] if others and author.address == mail.author.address and group == sender else author
    return Forwarding(
        author=author,
        group=group,
        reply_to=tuple(others[:_MOST_REPLY_ADDRESSES]),
        automatic_in_group=automatic_kind(evolve(mail, headers=unlisted, author=writer)),
        automatic_in_form=_automatic_in_form(evolve(mail, headers=unlisted), others),
    )


def _group(headers: Mapping[str, Sequence[str]], addresses: Addresses, sender: str) -> str | None:
    for name, pattern in _GROUP_ADDRESS.items():
        found = pattern.search(headers[name][0][:1_000]) if name in headers else None
        if found and (address := normal_address(found[1])):
            return address
    if "x-original-sender" in headers or "x-original-from" in headers:
        return next(iter(_by_address(addresses("sender"))), sender)
    return None


def _original_author(addresses: Addresses) -> Mailbox | None:
    """Of two addresses in one header, the writer may have added either, so neither counts."""
    for name in ("x-original-from", "x-original-sender"):
        if found := list(_by_address(addresses(name)).values()):
            return found[0] if len(found) == 1 else None
    return None


def _by_address(mailboxes: Iterable[Mailbox]) -> dict[str, Mailbox]:
    return {address: each for each in mailboxes if (address := normal_address(each.address))}


def _marks_a_list(name: str, values: Sequence[str]) -> bool:
    if name == "precedence":
        return all(value.strip().lower() in ("list", "bulk") for value in values)
    return name.startswith("list-") or name == "mailing-list"


def _automatic_in_form(mail: MailFacts, visitors: Sequence[Mailbox]) -> Automatic | None:
    """A program writes every form's mail, and may say so. What counts is whether it answers another mail."""
    headers = {
        name: values
        for name, values in mail.headers.items()
        if name != "auto-submitted" or "auto-replied" in values[0].lower()
    }
    return automatic_kind(evolve(mail, headers=headers, author=visitors[0] if visitors else mail.author))
