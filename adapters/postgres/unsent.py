"""A transaction's writes, kept until its commit so that they share its round trip."""

from collections.abc import Iterator
from itertools import accumulate
from uuid import UUID

from attrs import Factory, define

from mailward.adapters.postgres.database import statement
from mailward.adapters.postgres.events import notifications
from mailward.adapters.postgres.records import insertion, json_parameter
from mailward.adapters.postgres.sessions import Statement
from mailward.adapters.tables import parents_first
from mailward.domain.agents.events import Event
from mailward.domain.shared.jobs import URGENT_KINDS, Job
from mailward.ports.store import key_of

JOB_QUEUE, URGENT_QUEUE = "mailward", "mailward_urgent"


@define
class Unsent:
    # By kind and key. One statement cannot write a row twice, so only the last version is kept.
    records: dict[type, dict[object, object]] = Factory(dict)
    # The keys that may not replace a stored record.
    _new: dict[type, set[object]] = Factory(dict)
    raw: dict[UUID, bytes] = Factory(dict)
    jobs: dict[Job, None] = Factory(dict)
    events: list[Event] = Factory(list)

    def copy(self) -> "Unsent":
        return Unsent(
            {kind: records.copy() for kind, records in self.records.items()},
            {kind: keys.copy() for kind, keys in self._new.items()},
            self.raw.copy(),
            self.jobs.copy(),
            self.events.copy(),
        )

    def add(self, record: object) -> None:
        kind, key = type(record), key_of(record)
        if self.records.setdefault(kind, {}).setdefault(key, record) is not record:
            raise ValueError(f"{kind.__name__} already exists")
        self._new.setdefault(kind, set()).add(key)

    def save(self, record: object) -> None:
        self.records.setdefault(type(record), {})[key_of(record)] = record

    def statements(self) -> Iterator[Statement]:
        """Saved records go before added ones, as they may give up a unique value."""
        for kind in sorted(self.records, key=parents_first().index):
            added, saved = self._added_and_saved(kind)
            if saved:
                yield Statement(insertion(kind, replacing=True), [json_parameter(saved)])
            if added:
                yield Statement(insertion(kind, replacing=False), [json_parameter(added)])
        if self.raw:
            yield _raw_insertion(self.raw)
        if self.jobs:
            yield Statement(statement("enqueue"), [json_parameter([_job_row(job) for job in self.jobs])])
        if self.events:
            yield notifications(self.events)

    def _added_and_saved(self, kind: type) -> tuple[list[object], list[object]]:
        records, new = self.records[kind], self._new.get(kind, set())
        if len(new) == len(records):
            return list(records.values()), []
        return (
            [record for key, record in records.items() if key in new],
            [record for key, record in records.items() if key not in new],
        )


def _raw_insertion(mails: dict[UUID, bytes]) -> Statement:
    starts = accumulate(map(len, mails.values()), initial=0)
    places = [{"id": key, "start": next(starts), "length": len(raw)} for key, raw in mails.items()]
    return Statement(statement("add_raw_mails"), [b"".join(mails.values()), json_parameter(places)])


def _job_row(job: Job) -> dict[str, object]:
    return {
        "queue_name": URGENT_QUEUE if job.kind in URGENT_KINDS else JOB_QUEUE,
        "task_name": job.kind,
        "priority": job.priority,
        "args": {"owner_id": job.owner_id, "subject_id": job.subject_id},
        "scheduled_at": job.not_before,
    }
