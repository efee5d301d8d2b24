"""Every setting, with its name in the environment, its meaning, and how it is read."""

import difflib
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import attrs
from attrs import field, frozen

from mailward.domain.agents.network_guard import Network
from mailward.domain.errors import misconfigured
from mailward.domain.shared.limits import Limits
from mailward.entrypoints.settings.values import (
    one_of,
    read_address,
    read_amount,
    read_database_url,
    read_dollars,
    read_domain,
    read_domains,
    read_networks,
    read_origin,
    read_path,
    read_relays,
    read_token,
    read_urls,
    read_words,
    whole_number,
)

PREFIX = "MAILWARD_"
_DEFAULTS = Limits()


def _default_data_dir() -> Path:
    return read_path(os.environ.get("XDG_DATA_HOME") or "~/.local/share") / "mailward"


def _about(meaning: str, read: Callable[[str], object] = str, name: str | None = None) -> Mapping[str, Any]:
    return {"meaning": meaning, "read": read, "name": name}


_PORT = whole_number(1, 65_535)


@frozen(repr=False)  # several of them are secrets
class Settings:
    data_dir: Path = field(
        factory=_default_data_dir,
        metadata=_about("Holds the embedded database and the local Maildir.", read_path),
    )
    database_url: str | None = field(
        default=None,
        metadata=_about(
            "Your own PostgreSQL 15 or later. Without it, the embedded one runs.", read_database_url
        ),
    )
    postgres_bin: str | None = field(
        default=None,
        metadata=_about(
            "The embedded database's folder of programs, or `download` to pass over the machine's."
        ),
    )
    domain: str = field(
        default="mailward.localhost", metadata=_about("The domain of inbox addresses.", read_domain)
    )
    owner_email: str | None = field(
        default=None,
        metadata=_about("The first owner's address. By default, owner@ the domain.", read_address),
    )

    http_host: str = field(default="127.0.0.1", metadata=_about("Where HTTP listens."))
    http_port: int = field(default=8025, metadata=_about("The HTTP port.", _PORT))
    public_url: str | None = field(
        default=None,
        metadata=_about("Where browsers and agents reach HTTP, if not at the above.", read_origin),
    )
    trusted_proxies: tuple[Network, ...] = field(
        default=(), metadata=_about("Networks whose X-Forwarded-For header is believed.", read_networks)
    )
    smtp_host: str = field(default="127.0.0.1", metadata=_about("Where SMTP listens."))
    smtp_port: int = field(default=2525, metadata=_about("The SMTP port.", _PORT))
    tls_cert: Path | None = field(
        default=None, metadata=_about("A PEM chain, which turns STARTTLS on.", read_path)
    )
    tls_key: Path | None = field(
        default=None, metadata=_about("Its key, if that is another file.", read_path)
    )

    dns_server: str | None = field(default=None, metadata=_about("`host:port`, in place of the system's."))
    trusted_relays: tuple[tuple[Network, str], ...] = field(
        default=(),
        metadata=_about("`NETWORK=AUTHSERV-ID` for relays whose Authentication-Results count.", read_relays),
    )
    trusted_sealers: tuple[str, ...] = field(
        default=(), metadata=_about("Domains whose ARC seals are believed, such as google.com.", read_domains)
    )
    sources: tuple[str, ...] = field(
        default=(),
        metadata=_about("URLs of providers or mailboxes to receive from, with commas between.", read_words),
    )
    transport: str | None = field(
        default=None, metadata=_about("The URL that replies go through. Without it, they are not delivered.")
    )
    dkim_key: Path | None = field(default=None, metadata=_about("A PEM key to sign replies with.", read_path))
    dkim_selector: str = field(default="mailward", metadata=_about("The key's name in DNS."))
    alert_urls: tuple[str, ...] = field(
        default=(),
        metadata=_about("Apprise URLs that get the operator's alerts, with spaces between.", read_urls),
    )

    model: str | None = field(
        default=None, metadata=_about("`openai:NAME`, `openai-responses:NAME` or `anthropic:NAME`.")
    )
    model_url: str | None = field(default=None, metadata=_about("A server other than the vendor's."))
    model_key: str | None = field(default=None, metadata=_about("The model server's API key."))
    model_price: str | None = field(
        default=None, metadata=_about("`IN,OUT` in dollars per million tokens. Needed for an unlisted model.")
    )
    model_cap_field: str | None = field(
        default=None, metadata=_about("`max_tokens` or `max_completion_tokens`, whichever the server obeys.")
    )
    model_timeout: int = field(
        default=120, metadata=_about("Seconds for one model call.", whole_number(1, 3_600))
    )
    embedding_model: str = field(
        default="Xenova/all-MiniLM-L6-v2",
        metadata=_about("Searches knowledge: an ONNX model's Hugging Face name, its folder, or `off`."),
    )
    budget_run: int = field(
        default=_DEFAULTS.budget_run, metadata=_about("Dollars for a run, at most.", read_dollars)
    )
    budget_day: int = field(
        default=_DEFAULTS.budget_day, metadata=_about("Dollars for an owner in a UTC day.", read_dollars)
    )
    budget_month: int = field(
        default=_DEFAULTS.budget_month, metadata=_about("Dollars for an owner in any 30 days.", read_dollars)
    )
    workflow_runs_per_hour: int = field(
        default=_DEFAULTS.workflow_runs_per_hour,
        metadata=_about("Runs of one workflow in any hour.", read_amount, "WORKFLOW_RUNS_PER_HOUR"),
    )
    vanity_address_price: int = field(
        default=_DEFAULTS.vanity_address_price,
        metadata=_about(
            "Paid points for a custom address.",
            read_amount,
            "AGENT_EMAIL_VANITY_ADDRESS_PRICE_POINTS",
        ),
    )
    reserved_names: tuple[str, ...] = field(
        default=(), metadata=_about("More names that nobody can buy.", read_words)
    )
    allowed_networks: tuple[Network, ...] = field(
        default=(),
        metadata=_about("Private networks that owners' webhooks and tools may reach.", read_networks),
    )

    worker_concurrency: int = field(
        default=16,
        metadata=_about(
            "Jobs at once in this process, with 4 more kept for sending. With 0, `serve` runs none.",
            whole_number(0, 1_000),
        ),
    )
    metrics_token: str | None = field(
        default=None, metadata=_about("A bearer token that opens `/metrics` and nothing else.", read_token)
    )
    log_level: str = field(
        default="info",
        metadata=_about("debug, info, warning or error.", one_of("debug", "info", "warning", "error")),
    )
    first_token: str = field(
        default="terminal",
        metadata=_about(
            "Where the first start shows a sign-in link and token: `terminal` or `nowhere`.",
            one_of("terminal", "nowhere"),
        ),
    )

    # For what other programs define, such as PATH and the model vendors' keys. It is no setting of ours.
    environment: Mapping[str, str] = field(factory=dict)

    @property
    def base_url(self) -> str:
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.http_host, self.http_host)
        return self.public_url or f"http://{f'[{host}]' if ':' in host else host}:{self.http_port}"

    @property
    def database_only(self) -> "Settings":
        """For a command that must work however the providers and the model are set."""
        return attrs.evolve(self, transport=None, sources=(), dkim_key=None, model=None)

    @property
    def placeholder_address(self) -> str:
        """The first owner's, unless the operator names one."""
        return f"owner@{self.domain}"

    @property
    def maildir(self) -> Path:
        return self.data_dir / "undelivered"

    @property
    def default_limits(self) -> Limits:
        shared = attrs.fields_dict(Limits).keys() & attrs.fields_dict(Settings).keys()
        return Limits(**{name: getattr(self, name) for name in shared})


# By their names in the environment.
VARIABLES: Mapping[str, "attrs.Attribute[Any]"] = {
    each.metadata["name"] or PREFIX + each.name.upper(): each
    for each in attrs.fields(Settings)
    if each.metadata
}


def load_settings(environment: Mapping[str, str] = os.environ) -> Settings:
    values = {}
    for name, text in environment.items():
        if name in VARIABLES and text.strip():
            try:
                values[VARIABLES[name].name] = VARIABLES[name].metadata["read"](text.strip())
            except ValueError as error:
                raise misconfigured(name, str(error)) from error
        elif name.startswith(PREFIX) and name not in VARIABLES:
            # Other programs set variables with our name too, so only a near miss counts as a typo.
            for meant in difflib.get_close_matches(name, VARIABLES, n=1, cutoff=0.93):
                raise misconfigured(name, f"there is no such setting; did you mean {meant}?")
    return Settings(**values, environment=dict(environment))
