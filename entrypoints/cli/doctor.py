"""Whether an installation is fit to go live."""

import asyncio
from collections.abc import Awaitable
from enum import StrEnum
from ipaddress import ip_address
from pathlib import Path
from urllib.parse import urlsplit

import click
from attrs import evolve, frozen

from mailward.domain.agents.model import ModelFailure
from mailward.domain.agents.model_health import Pause
from mailward.domain.agents.model_trial import TRIAL_OUTPUT_TOKENS, TRIAL_PROMPT, called_the_tool
from mailward.domain.errors import Refusal
from mailward.domain.money.budget import dollars
from mailward.domain.shared.channels import is_failing
from mailward.domain.usecases.alerts import choices
from mailward.domain.usecases.alerts.telling import Alerts
from mailward.domain.usecases.intake.source_sink import SourceSink
from mailward.domain.usecases.mailbox.backlogs import FAILING, all_backlogs
from mailward.domain.usecases.operations.restores import count_restored
from mailward.domain.usecases.runs.model_gate import current_health
from mailward.domain.usecases.shared.channel_health import current_channels
from mailward.domain.usecases.shared.core import Core
from mailward.entrypoints.cli.backlogs import described
from mailward.entrypoints.cli.running import Answer, asynchronous, call_wired, json_option
from mailward.entrypoints.cli.terminal import facts, table
from mailward.entrypoints.settings.environment import Settings, load_settings
from mailward.entrypoints.settings.tls import tls_context
from mailward.entrypoints.settings.values import read_domain
from mailward.entrypoints.views.alerts import alert_status
from mailward.entrypoints.wiring import set_up
from mailward.ports.jobs import JobRunner
from mailward.ports.model import Model
from mailward.ports.sources import CheckedSource, Sink
from mailward.ports.transport import RememberingTransport

# A worker takes a due job within moments.
_STUCK_SECONDS = 60


class Result(StrEnum):
    OK = "ok"
    WARNING = "warning"
    FAILED = "failed"


@frozen
class Check:
    name: str
    result: Result
    found: str
    # A zone-file line to publish.
    record: str | None = None


@click.command()
@click.option("--mail-host", type=read_domain, metavar="NAME", help="This server's name, for the MX record.")
@json_option
@asynchronous
async def doctor(mail_host: str | None, as_json: bool) -> None:
    """Check the set-up, and print the DNS records to add. It sends no mail, and calls the model once."""
    settings = load_settings()
    # First and alone: starting the embedded database would stall the others' clocks.
    checks = await _apart("Database", _database(settings))
    if checks[0].result is Result.FAILED:
        checks += await _mail(settings, None)
    for more in await asyncio.gather(
        _apart("Model", _model(settings)),
        _apart("DNS", _dns(settings, mail_host or _public_name(settings))),
    ):
        checks += more
    text = table(("check", "result", "found"), [(each.name, each.result, each.found) for each in checks])
    if records := [each.record for each in checks if each.record]:
        text += "\n\nPublish these, each in place of any record of its kind:\n" + "\n".join(records)
    failed = any(each.result is Result.FAILED for each in checks)
    Answer({"ok": not failed, "checks": checks}, text, failed).show(as_json)


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path), required=False)
@json_option
def dkim(file: Path | None, as_json: bool) -> None:
    """Make a DKIM key unless there is one, and print its DNS record.

    FILE is by default MAILWARD_DKIM_KEY, or else dkim.pem in the data folder.
    """
    settings = load_settings()
    path = (file or settings.dkim_key or settings.data_dir / "dkim.pem").absolute()
    made = not path.exists()
    name, value = set_up.dkim_record(settings, path)
    lines = [
        f"{'Made' if made else 'Kept'} the key {path}. Publish this record:",
        facts({"Name": name, "Type": "TXT", "Value": value}),
        *([] if path == settings.dkim_key else [f"Then set MAILWARD_DKIM_KEY={path}"]),
    ]
    data = {"file": str(path), "name": name, "value": value}
    Answer(data, "\n\n".join(lines)).show(as_json)


async def _apart(name: str, checking: Awaitable[list[Check]]) -> list[Check]:
    """So that one failure hides no other result."""
    try:
        return await checking
    except Refusal as refusal:
        return [Check(name, Result.FAILED, refusal.message)]
    except Exception as error:  # such as from a third party's provider, whose words could hold its key
        return [Check(name, Result.FAILED, f"The check broke with {type(error).__name__}.")]


async def _database(settings: Settings) -> list[Check]:
    postmaster = f"postmaster@{settings.domain}"
    looking = call_wired(settings.database_only, _look_inside, postmaster=postmaster, whole=settings)
    waited, answered, waiting = await looking
    which = "MAILWARD_DATABASE_URL" if settings.database_url else f"The embedded one in {settings.data_dir}"
    checks = [Check("Database", Result.OK, f"{which} answers, and its schema is current.")]
    if waited > _STUCK_SECONDS:
        checks.append(Check("Jobs", Result.WARNING, f"One has waited {waited:.0f} s. Is a worker running?"))
    checks += waiting
    if answered:
        return [*checks, Check("Postmaster", Result.OK, f"Mail for {postmaster} is taken.")]
    advice = f"There is no operator yet to get mail for {postmaster}. The first `mailward serve` makes one."
    return [*checks, Check("Postmaster", Result.WARNING, advice)]  # RFC 5321 4.5.1


async def _look_inside(
    core: Core, alerts: Alerts, jobs: JobRunner, sink: SourceSink, postmaster: str, whole: Settings
) -> tuple[float, bool, list[Check]]:
    waiting = [
        Check("Backlog", Result.WARNING, f"{inbox.address(core.domain)}: {described(backlog)}")
        for inbox, backlog in await all_backlogs(core)
        if backlog.cause not in FAILING
    ]
    waiting += [
        # A source's login is tried below, but only a reply shows whether the transport takes our mail.
        Check(
            "Lately",
            Result.FAILED if each.kind == "transport" else Result.WARNING,
            f"The {each.kind} {each.name} has kept failing: {each.problem}",
        )
        for each in await current_channels(core)
        if is_failing(each, core.clock.now())
    ]
    waiting += await _apart("Alerts", _alerts(alerts))
    if (health := await current_health(core)).pause:
        result = Result.WARNING if health.pause is Pause.DOWN else Result.FAILED
        waiting.append(
            Check("Model pause", result, f"{health.detail} `mailward model resume` lifts the pause.")
        )
    if restored := await count_restored(core):
        waiting.append(
            Check("Restore", Result.WARNING, f"Mails that wait for a person since a restore: {restored:,}.")
        )
    return await jobs.oldest_wait_seconds(), await sink.hosts(postmaster), waiting + await _mail(whole, sink)


async def _alerts(alerts: Alerts) -> list[Check]:
    await alerts.check_channels()
    return [
        Check("Alerts", Result.WARNING, f"{each.to}: {each.problem}")
        for each in map(alert_status, await choices.unreached(alerts))
    ]


async def _mail(settings: Settings, sink: Sink | None) -> list[Check]:
    """With the database where there is one, since a renewed OAuth token is kept there."""
    sending = await _apart("Transport", _transport(settings, sink))
    return sending + await _apart("Receiving", _receiving(settings, sink))


async def _transport(settings: Settings, sink: Sink | None) -> list[Check]:
    transport = set_up.transport_of(settings)
    if sink and isinstance(transport, RememberingTransport):
        transport.remember_in(sink)
    try:
        return [
            Check("Transport", Result.OK if transport.delivers else Result.WARNING, await transport.check())
        ]
    finally:
        await transport.close()


async def _model(settings: Settings) -> list[Check]:
    if (model := set_up.model_of(settings)) is None:
        return [
            Check("Model", Result.WARNING, "MAILWARD_MODEL is not set, so only your own agents can answer.")
        ]
    try:
        (listing,) = await _apart("Model", _listing(model))
        trial = await _trial(model)
    finally:
        await model.close()
    if listing.result is Result.FAILED and trial.result is not Result.FAILED:
        # A deployment can work without being listed.
        return [Check("Model", Result.WARNING, f"{listing.found} {trial.found}")]
    return [Check("Model", trial.result, f"{listing.found} {trial.found}")]


async def _listing(model: Model) -> list[Check]:
    return [Check("Model", Result.OK, await model.check())]


async def _trial(model: Model) -> Check:
    answer = await model.generate(TRIAL_PROMPT, TRIAL_OUTPUT_TOKENS, lambda text: None)
    if isinstance(answer, ModelFailure):
        return Check("Model", Result.FAILED, f"A test call failed. {answer.detail}")
    usage, problems = answer.usage, []
    if usage.input_tokens and usage.output_tokens:
        tokens = f"{usage.input_tokens:,} tokens in, {usage.output_tokens:,} out"
        found = f"A test call cost {dollars(model.cost(usage))} ({tokens})."
    else:
        found = "A test call's cost is unknown."
        problems.append("The server counts no tokens, so every run is charged its whole reservation.")
    if not called_the_tool(answer):
        problems.append(answer.flaw or "The model did not call the tool, so it could not reply to mail.")
    return Check("Model", Result.WARNING if problems else Result.OK, " ".join([found, *problems]))


async def _receiving(settings: Settings, sink: Sink | None) -> list[Check]:
    sources, tls = set_up.sources_of(settings), tls_context(settings)
    smtp = f"SMTP on {settings.smtp_host}:{settings.smtp_port} {'with' if tls else 'without'} STARTTLS"
    found = ", ".join([smtp, *(f"the source {source.name}" for source in sources)])
    if not sources and settings.smtp_host == Settings().smtp_host:
        return [Check("Receiving", Result.WARNING, f"{found}, which only this machine can reach.")]
    logins = [_login(each.name, each, sink) for each in sources if isinstance(each, CheckedSource)]
    tried = [check for checks in await asyncio.gather(*logins) for check in checks]
    if failed := [each.name for each in tried if each.result is Result.FAILED]:
        return [Check("Receiving", Result.FAILED, f"No mail arrives through: {', '.join(failed)}."), *tried]
    return [Check("Receiving", Result.OK, f"Set up for {found}."), *tried]


async def _login(name: str, source: CheckedSource, sink: Sink | None) -> list[Check]:
    async def logging_in() -> list[Check]:
        return [Check(f"Source {name}", Result.OK, await source.check(sink))]

    return await _apart(f"Source {name}", logging_in())


async def _dns(settings: Settings, mail_host: str | None) -> list[Check]:
    if settings.domain == Settings().domain:
        return [Check("DNS", Result.WARNING, "Not checked: MAILWARD_DOMAIN is not set.")]
    findings, has_key = await set_up.dns_findings(settings, mail_host)
    unchecked = {} if has_key else {"DKIM": Result.WARNING}
    checks = [
        Check(
            each.name,
            unchecked.get(each.name, Result.OK) if each.ok else Result.FAILED,
            each.found,
            each.record,
        )
        for each in findings
    ]
    comes_from_a_service = settings.sources and settings.smtp_host == Settings().smtp_host
    return [*map(_left_to_the_service, checks)] if comes_from_a_service else checks


def _left_to_the_service(check: Check) -> Check:
    """A record that names this server would take the domain's mail away from the service that has it."""
    if check.record and (check.name == "MX" or '"v=spf1 mx ' in check.record):
        return evolve(check, found=f"{check.found}. Publish what your mail service asks for.", record=None)
    return check


def _public_name(settings: Settings) -> str | None:
    host = urlsplit(settings.public_url or "").hostname
    try:
        ip_address(host or "")
    except ValueError:
        return host
    return None  # an MX record cannot name an address
