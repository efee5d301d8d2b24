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
    wanted = (
        f"{conditions(InboundEmail, where, bind, alias)} AND {compared(alias, '<=', selection.up_to, bind)}"
    )
    # A thread's mails share its assignment, so it is asked for once.
    if selection.assigned is None or in_thread:
        return wanted
    of_thread = f"SELECT FROM assignments a WHERE a.thread_key = {alias}.thread_key"
    if (person_id := selection.assigned.person_id) is None:
        return f"{wanted} AND NOT EXISTS ({of_thread})"
    return f"{wanted} AND EXISTS ({of_thread} AND a.person_id = {bind(person_id)})"


def compared(
    alias: str, sign: str, position: Position | None, bind: Parameters, time: str = "created_at"
) -> str:
    if position is None:
        return "true"
    return f"({alias}.{time}, {alias}.id) {sign} ({bind(position[0])}, {bind(position[1])})"
