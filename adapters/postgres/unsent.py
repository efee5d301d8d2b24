"""A transaction's writes, kept until its commit so that they travel as one statement."""

from itertools import accumulate
from uuid import UUID

from attrs import Factory, define

from mailward.adapters.postgres.database import statement
from mailward.adapters.postgres.events import notifications
from mailward.adapters.postgres.records import Parameters, insertion, json_parameter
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

    def __bool__(self) -> bool:
        return bool(self.records or self.raw or self.jobs or self.events)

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

    def query(self, bind: Parameters) -> str:
        """Foreign keys are checked at its end, so the order of the tables does not matter."""
        inserts = [
            insertion(kind, bind(json_parameter(records)), replacing=replacing)
            for kind in sorted(self.records, key=lambda kind: kind.__name__)
            for replacing, records in zip((False, True), self._added_and_saved(kind), strict=True)
            if records
        ]
        if self.raw:
            inserts.append(_raw_insertion(self.raw, bind))
        calls = []
        if self.jobs:
            jobs = json_parameter([_job_row(job) for job in self.jobs])
            calls.append(statement("enqueue").format(jobs=bind(jobs)))
        if self.events:
            calls.append(notifications(self.events, bind))
        steps = ", ".join(f"step{at} AS ({text})" for at, text in enumerate(inserts))
        return f"{'WITH ' if steps else ''}{steps} SELECT {', '.join(f'({call})' for call in calls)}"

    def _added_and_saved(self, kind: type) -> tuple[list[object], list[object]]:
        records, new = self.records[kind], self._new.get(kind, set())
        if len(new) == len(records):
            return list(records.values()), []
        return (
            [record for key, record in records.items() if key in new],
            [record for key, record in records.items() if key not in new],
        )


def _raw_insertion(mails: dict[UUID, bytes], bind: Parameters) -> str:
    starts = accumulate(map(len, mails.values()), initial=0)
    places = [{"id": key, "start": next(starts), "length": len(raw)} for key, raw in mails.items()]
    return statement("add_raw_mails").format(
        bytes=bind(b"".join(mails.values())), places=bind(json_parameter(places))
    )


def _job_row(job: Job) -> dict[str, object]:
    return {
        "queue_name": URGENT_QUEUE if job.kind in URGENT_KINDS else JOB_QUEUE,
        "task_name": job.kind,
        "priority": job.priority,
        "args": {"owner_id": job.owner_id, "subject_id": job.subject_id},
        "scheduled_at": job.not_before,
    }
