"""Refusing an edit that would overwrite a change which its author has not seen."""

from collections.abc import Mapping

from attrs import asdict, field, fields_dict, frozen

from mailward.domain.errors import conflict, invalid
from mailward.domain.shared.wire import camel, spec, to_wire

# Fields by their names in JSON, each with the value that the author of an edit last read.
Seen = Mapping[str, object]


@frozen
class Edit:
    """Changes to a record. A field that is None stays as it is."""

    seen: Seen | None = field(
        default=None,
        kw_only=True,
        metadata=spec("Fields as you last read them. If one differs by now, 409 and nothing changes."),
    )


def given(edit: Edit) -> dict[str, object]:
    values = asdict(edit, recurse=False)
    return {name: value for name, value in values.items() if value is not None and name != "seen"}


def require_seen(record: object, seen: Seen | None, shape: type) -> None:
    """Call it under the record's lock. The fields of `shape` are those that may be compared and shown."""
    if not seen:
        return
    names = {camel(name) for name in fields_dict(shape)}
    current = {name: value for name, value in to_wire(record).items() if name in names}
    if unknown := sorted(seen.keys() - current.keys()):
        raise invalid(f"seen.{unknown[0][:100]}", "unknown field")
    if changed := sorted(name for name, value in seen.items() if value != current[name]):
        message = "Nothing was saved, since this was changed elsewhere after you read it."
        raise conflict(message, {"changed": changed, "current": current})
