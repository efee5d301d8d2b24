"""The page that Prometheus reads. Its labels are codes and source names, never an owner or an address."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from attrs import frozen
from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric, SummaryMetricFamily
from prometheus_client.registry import Collector

from mailward.domain.agents.model_health import Pause
from mailward.domain.agents.run import LIVE, RunState
from mailward.domain.shared.channels import Channel
from mailward.domain.shared.limits import DOLLAR
from mailward.domain.usecases.operations.figures import Figures
from mailward.entrypoints.telemetry.meters import METERS, Deferral


def metrics_page(stored: tuple[Figures, float] | None) -> bytes:
    """`stored` is the database's figures and the oldest job's wait, or None while the database is away."""
    registry = CollectorRegistry()
    ProcessCollector(registry=registry)
    up = GaugeMetricFamily("mailward_database_up", "Whether the database answered.", int(stored is not None))
    registry.register(_Ready([up, *_of_this_process(), *(_of_the_database(*stored) if stored else ())]))
    return generate_latest(registry)


@frozen(eq=False)
class _Ready(Collector):
    families: Sequence[Metric]

    def collect(self) -> Sequence[Metric]:
        return self.families


def _of_this_process() -> Iterator[Metric]:
    # A series that starts at zero lets a rate see its first event.
    deliveries = {("smtp", outcome): 0 for outcome in ("stored", "deferred", "error")} | METERS.deliveries
    yield _counter("intake", "Deliveries to this process.", ("source", "outcome"), deliveries)
    deferrals = {cause.value: METERS.deferrals[cause] for cause in Deferral}
    yield _counter("deferrals", "Senders that were told to try later.", ("cause",), deferrals)
    yield _counter("verdicts", "What admission made of each mail.", ("status", "reason"), METERS.verdicts)
    ended = {state.value: METERS.runs[state] for state in RunState if state not in LIVE}
    yield _counter("runs", "Runs that ended in any process, since this one started.", ("state",), ended)
    took = SummaryMetricFamily(
        "mailward_intake_seconds", "From a mail's last byte to its commit.", labels=["source"]
    )
    for source, seconds in METERS.seconds.items():
        took.add_metric([source], sum(n for (each, _), n in deliveries.items() if each == source), seconds)
    yield took


def _of_the_database(figures: Figures, oldest_wait: float) -> Iterator[Metric]:
    yield GaugeMetricFamily(
        "mailward_queue_oldest_seconds", "How long the oldest due job has waited.", oldest_wait
    )
    yield GaugeMetricFamily("mailward_quarantine_bytes", "The size of all held mail.", figures.held_bytes)
    yield _gauge("mails", "Stored mail. The states overlap.", "state", figures.mails)
    yield _gauge("backlog", "Mails that wait for one cause, or fill a quarantine.", "cause", figures.backlogs)
    pauses = {pause.value: int(pause is figures.model_pause) for pause in Pause}
    yield _gauge("model_paused", "Whether the model is paused, by cause.", "cause", pauses)
    yield from _of_the_channels(figures.channels)
    yield _gauge("runs_live", "Runs that have not ended.", "state", figures.live_runs)
    yield _gauge(
        "replies", "Open replies, and finished ones written in the last 24 hours.", "state", figures.replies
    )
    dollars = {kind: amount / DOLLAR for kind, amount in figures.spending.items()}
    yield _gauge("spending_today_dollars", "Model spending of all owners in this UTC day.", "kind", dollars)


def _of_the_channels(channels: Mapping[Channel, bool]) -> Iterator[Metric]:
    labels = ("kind", "name")
    failing = GaugeMetricFamily(
        "mailward_channel_failing", "Whether a source or the transport keeps failing.", labels=labels
    )
    succeeded = GaugeMetricFamily(
        "mailward_channel_last_success_timestamp_seconds", "When it last worked, or 0.", labels=labels
    )
    for channel, fails in channels.items():
        key, moment = (channel.kind.value, channel.name), channel.last_success_at
        failing.add_metric(key, fails)
        succeeded.add_metric(key, moment.timestamp() if moment else 0)
    yield from (failing, succeeded)


def _counter(name: str, meaning: str, labels: Sequence[str], counts: Mapping[Any, int]) -> Metric:
    family = CounterMetricFamily(f"mailward_{name}", meaning, labels=labels)
    for key, count in counts.items():
        family.add_metric([str(part) for part in (key if isinstance(key, tuple) else (key,))], count)
    return family


def _gauge(name: str, meaning: str, label: str, values: Mapping[str, float]) -> Metric:
    family = GaugeMetricFamily(f"mailward_{name}", meaning, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family
