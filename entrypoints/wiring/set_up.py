"""Single adapters, for the commands that check or prepare an installation and must work without the rest."""

from contextlib import suppress
from pathlib import Path

from mailward.adapters.mail.auth.domain_check import Finding, check_domain
from mailward.adapters.mail.auth.signing import DkimSigner, generate_dkim_key
from mailward.adapters.providers.registry import spf_include
from mailward.adapters.providers.services.oauth_consent import SERVICES, Consent
from mailward.domain.addresses.spelling import domain_of
from mailward.domain.errors import Refusal
from mailward.entrypoints.settings.environment import Settings
from mailward.entrypoints.wiring.container import Container
from mailward.ports.model import Model
from mailward.ports.sources import Sources
from mailward.ports.transport import Transport


def transport_of(settings: Settings) -> Transport:
    return Container(settings=settings).transport()


def model_of(settings: Settings) -> Model | None:
    return Container(settings=settings).model()


def sources_of(settings: Settings) -> Sources:
    return Container(settings=settings).sources()


def consent_of(
    service: str, address: str, tenant: str | None, client_id: str, secret: str, token_url: str | None
) -> Consent:
    return Consent(SERVICES[service], address, tenant or domain_of(address), client_id, secret, token_url)


def dkim_record(settings: Settings, key_file: Path) -> tuple[str, str]:
    """The name and value of the key's DNS record. The key is made if there is none."""
    if not key_file.exists():
        generate_dkim_key(key_file)
    signer = DkimSigner(key_file, settings.domain, settings.dkim_selector)
    return signer.record_name, signer.record


async def dns_findings(settings: Settings, mail_host: str | None) -> tuple[list[Finding], bool]:
    """What DNS says of our domain, and whether there was a DKIM key to compare."""
    container = Container(settings=settings)
    key_record = include = None
    # The transport's check reports what is wrong with these.
    with suppress(Refusal):
        key_record = signer.record if (signer := container.signer()) else None
    with suppress(Refusal):
        include = spf_include(settings.transport)
    findings = await check_domain(
        container.resolver(),
        settings.domain,
        dkim_selector=settings.dkim_selector,
        dkim_record=key_record,
        spf_include=include,
        mail_host=mail_host,
    )
    return findings, key_record is not None
