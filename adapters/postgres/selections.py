"""A selection of mail as SQL conditions."""

from mailward.adapters.postgres.records import Parameters, conditions
from mailward.domain.inboxes.inbound import InboundEmail
from mailward.ports.mail_index import Position, Selection


def selected(selection: Selection, bind: Parameters, alias: str, *, in_thread: bool = False) -> str:
    """The mail that is still to be listed, or `in_thread`, also that of the earlier pages."""
    # A thread lies in one inbox, and naming it again would tempt the planner to the wrong index.
    where = {
        name: value
        for name, value in selection.where.conditions.items()
        if not (in_thread and name == "inbox_id")
    }
    reach = compared(alias, "<=", selection.up_to, bind) if in_thread else remaining(alias, selection, bind)
    wanted = f"{conditions(InboundEmail, where, bind, alias)} AND {reach}"
    # A thread's mails share its assignment, so it is asked for once.
    if selection.assigned is None or in_thread:
        return wanted
    of_thread = f"SELECT FROM assignments a WHERE a.thread_key = {alias}.thread_key"
    if (person_id := selection.assigned.person_id) is None:
        return f"{wanted} AND NOT EXISTS ({of_thread})"
    return f"{wanted} AND EXISTS ({of_thread} AND a.person_id = {bind(person_id)})"


def remaining(alias: str, selection: Selection, bind: Parameters, time: str = "created_at") -> str:
    """Only the nearer bound. Given both, an index scan may start at the other and walk from there."""
    if selection.before:
        return compared(alias, "<", selection.before, bind, time)
    return compared(alias, "<=", selection.up_to, bind, time)


def compared(
    alias: str, sign: str, position: Position | None, bind: Parameters, time: str = "created_at"
) -> str:
    if position is None:
        return "true"
    return f"({alias}.{time}, {alias}.id) {sign} ({bind(position[0])}, {bind(position[1])})"
