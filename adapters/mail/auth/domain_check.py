"""Whether our own domain's MX, SPF, DKIM and DMARC records are in order, and what to publish if not."""

import asyncio
import re
from collections.abc import Awaitable

import spf
from attrs import frozen

from mailward.adapters.mail.auth.alignment import Alignment
from mailward.adapters.mail.auth.resolver import Resolver
from mailward.domain.addresses.spelling import normal_domain
from mailward.domain.errors import TryLater, misconfigured
from mailward.domain.mail import dmarc

_MAX_TXT_STRING = 255
_KEY_TAG = re.compile(r"(?:^|;)p=([^;]*)")
_ALL = ("all", "+all", "-all", "~all", "?all")
_LEADS_ON = ("include:", "+include:", "redirect=")


@frozen
class Finding:
    name: str
    ok: bool
    found: str
    # A zone-file line that replaces what was found. None if all is well, or DNS did not answer.
    record: str | None = None


async def check_domain(
    resolver: Resolver,
    domain: str,
    *,
    dkim_selector: str,
    dkim_record: str | None,
    spf_include: str | None,
    mail_host: str | None = None,
) -> list[Finding]:
    """`mail_host` is the name to suggest as MX; by default the domain itself."""
    name = normal_domain(domain)
    if name is None:
        raise misconfigured("MAILWARD_DOMAIN", "is not a domain name")
    checks = {
        "MX": _mx(resolver, name, mail_host or name),
        "SPF": _spf(resolver, name, spf_include.lower() if spf_include else None),
        "DKIM": _dkim(resolver, f"{dkim_selector}._domainkey.{name}", dkim_record),
        "DMARC": _dmarc(resolver, name),
    }
    return await asyncio.gather(*(_finding(title, check) for title, check in checks.items()))


# What was found, and the record to publish if that will not do.
_Outcome = tuple[str, str | None]


async def _finding(title: str, check: Awaitable[_Outcome]) -> Finding:
    try:
        found, record = await check
    except TryLater as error:
        return Finding(title, False, error.message)
    # Others write DNS records, and a terminal shows this.
    return Finding(title, record is None, re.sub(r"[^ -~]", "?", found), record)


async def _mx(resolver: Resolver, domain: str, mail_host: str) -> _Outcome:
    wanted = f"{domain}. IN MX 10 {mail_host.removesuffix('.')}."
    hosts = (await resolver.lookup(domain, "MX")).records
    if not any(hosts):
        return ("a null MX, which refuses all mail" if hosts else "no record"), wanted
    for host in hosts[: spf.MAX_MX]:
        if (await resolver.lookup(host, "A")).records or (await resolver.lookup(host, "AAAA")).records:
            return ", ".join(hosts), None
    return f"{', '.join(hosts)}, with no A or AAAA record", wanted


async def _spf(resolver: Resolver, domain: str, include: str | None) -> _Outcome:
    records = await _spf_records(resolver, domain)
    terms = list(dict.fromkeys(term for record in records for term in record.split()[1:]))
    senders = [term for term in terms if term.lower() not in _ALL]
    endings = [term.lower() for term in terms if term.lower() in _ALL]
    lacking = include is not None and not await _includes(resolver, records, include)
    if not records:
        found = "no record"
    elif len(records) > 1:
        found = f"{len(records)} records, which count as none: {' | '.join(records)}"
    elif {"all", "+all"} & set(endings):
        found = f"{records[0]} (it lets anybody send)"
    elif lacking:
        found = f"{records[0]} (it lacks include:{include})"
    else:
        return records[0], None
    if lacking:
        senders = [f"include:{include}", *(term for term in senders if term.lower() != f"include:{include}")]
    # An `all` would switch a redirect off.
    redirects = any(term.lower().startswith("redirect=") for term in senders) and not endings
    ending = [] if redirects else ["-all" if "-all" in endings else "~all"]
    return found, _txt(domain, " ".join(["v=spf1", *(senders or ["mx"]), *ending]))


async def _spf_records(resolver: Resolver, domain: str) -> list[str]:
    texts = (await resolver.lookup(domain, "TXT")).records
    return [text for text in texts if text.lower().split(" ")[0] == "v=spf1"]


async def _includes(resolver: Resolver, records: list[str], wanted: str) -> bool:
    """Whether a receiver would reach `wanted` within the look-ups that SPF allows."""
    waiting = _leads(records)
    for _ in range(spf.MAX_LOOKUP):
        if not waiting:
            break
        if (name := waiting.pop(0)) == wanted:
            return True
        waiting[:0] = _leads(await _spf_records(resolver, name))
    return False


def _leads(records: list[str]) -> list[str]:
    names = []
    for record in records:
        for term in record.lower().split():
            if term in _ALL:
                break
            names += [term.removeprefix(start).rstrip(".") for start in _LEADS_ON if term.startswith(start)]
    return names


async def _dkim(resolver: Resolver, name: str, wanted: str | None) -> _Outcome:
    if wanted is None:
        return "not checked: Mailward has no signing key, so signing is left to the provider", None
    records = (await resolver.lookup(name, "TXT")).records
    if len(records) == 1 and _public_key(records[0]) == _public_key(wanted):
        return f"our key is at {name}", None
    problem = {0: "no record", 1: "another key"}.get(len(records), f"{len(records)} records")
    return f"{problem} at {name}", _txt(name, wanted)


def _public_key(record: str) -> list[str]:
    return _KEY_TAG.findall("".join(record.split()))


async def _dmarc(resolver: Resolver, domain: str) -> _Outcome:
    name = f"_dmarc.{domain}"
    records = [text for text in (await resolver.lookup(name, "TXT")).records if dmarc.is_dmarc_record(text)]
    # A stricter policy could stop the domain's other mail, so that is the operator's choice.
    wanted = _txt(name, "v=DMARC1; p=none")
    if len(records) > 1:
        return f"{len(records)} records, which count as none: {' | '.join(records)}", _txt(name, records[0])
    if records:
        if dmarc.record_tags(records[0]).get("p") in ("none", "quarantine", "reject"):
            return records[0], None
        return f"{records[0]} (it has no valid p= tag)", wanted
    standing = await Alignment(resolver).standing(domain)
    if standing.policy and not standing.policy.public_suffix:
        return f"the policy of {standing.organization} applies", None
    return "no record", wanted


def _txt(name: str, text: str) -> str:
    """A zone-file line (RFC 1035 5.1)."""
    strings = (text[at : at + _MAX_TXT_STRING] for at in range(0, len(text), _MAX_TXT_STRING))
    escaped = (re.sub(r'[^ -~]|["\\]', lambda odd: f"\\{ord(odd[0]):03}", string) for string in strings)
    return f"{name}. IN TXT " + " ".join(f'"{string}"' for string in escaped)
