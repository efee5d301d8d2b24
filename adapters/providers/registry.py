"""From a URL in the settings to its transport or source. A provider is imported only when used."""

from collections.abc import Mapping, Sequence
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import TYPE_CHECKING, Any

from attrs import frozen

from mailward.adapters.providers.urls import ProviderUrl
from mailward.domain.errors import misconfigured
from mailward.ports.sources import PollingSource, Sources, WebhookSource
from mailward.ports.transport import Transport

if TYPE_CHECKING:
    from mailward.adapters.mail.auth.signing import DkimSigner

_TRANSPORT = "MAILWARD_TRANSPORT"
_SOURCES = "MAILWARD_SOURCES"
_TRANSPORT_FACTORIES = {
    "smtp": "smtp:SmtpTransport",
    "smtps": "smtp:SmtpTransport",
    "resend": "resend:ResendTransport",
    "postmark": "postmark:PostmarkTransport",
    "mailgun": "mailgun:MailgunTransport",
    "ses": "ses:SesTransport",
    "sendgrid": "sendgrid:SendGridTransport",
}
_SOURCE_FACTORIES = {
    "imap": "imap:ImapSource",
    "imaps": "imap:ImapSource",
    "resend": "resend:ResendSource",
    "postmark": "postmark:PostmarkSource",
    "mailgun": "mailgun:MailgunSource",
    "ses": "ses:ses_source",
    "sendgrid": "sendgrid:SendGridSource",
}
_SOURCE_PORTS: Mapping[str, type] = {"receive": WebhookSource, "run": PollingSource}
# The others send from a bounce domain of their own, so the domain's SPF record need not name them.
_SPF_INCLUDES = {"mailgun": "mailgun.org"}
_RELAY_SPF_INCLUDES = {
    "smtp.gmail.com": "_spf.google.com",
    "smtp-relay.gmail.com": "_spf.google.com",
    "smtp.office365.com": "spf.protection.outlook.com",
    "smtp.fastmail.com": "spf.messagingengine.com",
    "smtp.mailgun.org": "mailgun.org",
    "smtp.eu.mailgun.org": "mailgun.org",
}


@frozen
class Origin:
    """What a transport may need to know about this installation."""

    domain: str
    signer: "DkimSigner | None" = None


def _factory(url: ProviderUrl, group: str, built_in: Mapping[str, str]) -> Any:
    if url.scheme in built_in:
        return EntryPoint(url.scheme, f"{__package__}.services.{built_in[url.scheme]}", group).load()
    installed = {point.name.lower(): point for point in entry_points(group=group)}
    if url.scheme not in installed:
        raise url.error(f"is unknown. Use one of: {', '.join(sorted({*built_in, *installed}))}.")
    try:
        return installed[url.scheme].load()
    except (ImportError, AttributeError) as error:
        raise url.error(f"is installed, but its package does not load: {error}") from error


def _require(url: ProviderUrl, provider: object, port: type) -> None:
    """No type check has seen a plug-in, and one that lacks a part would fail late or silently."""
    if missing := [name for name in vars(port) if not (name.startswith("_") or hasattr(provider, name))]:
        raise url.error(f"is installed, but lacks what a {port.__name__} needs: {', '.join(missing)}.")


def make_transport(url: str | None, *, maildir: Path, domain: str, signer: "DkimSigner | None") -> Transport:
    if url is None or not url.strip():
        from mailward.adapters.providers.services.maildir import MaildirTransport

        return MaildirTransport(maildir)
    parsed = ProviderUrl.parse(url, _TRANSPORT)
    factory = _factory(parsed, "mailward.transports", _TRANSPORT_FACTORIES)
    transport: Transport = factory(parsed, Origin(domain, signer))
    _require(parsed, transport, Transport)
    return transport


def make_sources(urls: Sequence[str]) -> Sources:
    sources: dict[str, WebhookSource | PollingSource] = {}
    for url in filter(str.strip, urls):
        parsed = ProviderUrl.parse(url, _SOURCES)
        source = _factory(parsed, "mailward.sources", _SOURCE_FACTORIES)(parsed)
        ports = [port for method, port in _SOURCE_PORTS.items() if hasattr(source, method)]
        if not ports:
            raise parsed.error("is installed, but has neither receive nor run, so it is no source.")
        for port in ports:
            _require(parsed, source, port)
        if source.name in sources:
            raise misconfigured(_SOURCES, f"two sources are called {source.name}. Give one another name=.")
        sources[source.name] = source
    return list(sources.values())


def spf_include(url: str | None) -> str | None:
    """The name that the domain's SPF record must include for this transport, where there is one."""
    if url is None or not url.strip():
        return None
    parsed = ProviderUrl.parse(url, _TRANSPORT)
    if parsed.scheme in ("smtp", "smtps"):
        return _RELAY_SPF_INCLUDES.get(parsed.server().host)
    return _SPF_INCLUDES.get(parsed.scheme)
