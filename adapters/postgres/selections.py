"""A selection of mail as SQL conditions."""

from mailward.adapters.postgres.records import Parameters, conditions
from mailward.domain.inboxes.inbound import InboundEmail
from mailward.ports.mail_index import Position, Selection


def selected(selection: Selection, bind: Parameters, alias: str, *, in_thread: bool = False) -> str:
    # A thread lies in one inbox, and naming it again would tempt the planner to the wrong index.
    where = {
        name: value
        for name, value in selection.where.conditions.items()
        if not (in_thread and name == "inbox_id")
    }
    return (
        f"{conditions(InboundEmail, where, bind, alias)} AND {compared(alias, '<=', selection.up_to, bind)}"
    )


def compared(
    alias: str, sign: str, position: Position | None, bind: Parameters, time: str = "created_at"
) -> str:
    if position is None:
        return "true"
    return f"({alias}.{time}, {alias}.id) {sign} ({bind(position[0])}, {bind(position[1])})"
