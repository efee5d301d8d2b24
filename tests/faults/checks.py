"""What must hold after any faults. Each check gives what it found wrong, so nothing means that it passed."""

import json
import re
from collections import Counter

from attrs import frozen

from tests.faults.traffic import COMMON_WORD, Letter
from tests.support.product import SPOOFED

# What each owner starts with.
POINTS = 1_000_000
_LEFT = "(state = 'sent' OR outcome_unknown)"

_OUR_TRACE = re.compile(rb"\AReceived: from .*\n\tby \S+ \(Mailward\) .*\n\t.*\n")


@frozen
class Reply:
    header_id: str
    answers: str
    recipients: tuple[str, ...]


@frozen
class Evidence:
    """What was seen from outside the database."""

    acknowledged: list[Letter]
    given_up: list[Letter]
    smtp_answers: list[int | None]
    relayed: list[Reply]
    # The id of the mail in each model request.
    asked: list[str]
    # The Message-ID of each mail that the product's search gave.
    found: set[str]
    deaths: list[str]
    logged_errors: list[str]


def gather(fleet, desks, traffic, deaths=()):
    messages = [(mail.message, mail.recipients) for mail in list(fleet.relay.received)]
    return Evidence(
        acknowledged=traffic.acknowledged,
        given_up=traffic.given_up,
        smtp_answers=traffic.answers,
        relayed=[
            Reply(str(m["Message-ID"]).strip(), str(m["In-Reply-To"]).strip(), to) for m, to in messages
        ],
        asked=fleet.model.asked,
        found={header_id for desk in desks for header_id in _search(desk)},
        deaths=list(deaths),
        logged_errors=logged_errors(fleet),
    )


def _search(desk):
    params = {"q": COMMON_WORD, "groupBy": "message", "status": "all", "limit": 100}
    while True:
        page = desk.api.ok("GET", f"{desk.path}/emails", **params)
        yield from (mail["messageId"] for mail in page["items"])
        if not page["nextCursor"]:
            return
        params["cursor"] = page["nextCursor"]


def logged_errors(fleet):
    errors = []
    for log in (log for member in fleet.members for log in member.logs):
        for line in log.read_text().splitlines():
            entry = json.loads(line) if line.startswith("{") and line.endswith("}") else {}
            if entry.get("level") in ("error", "critical") or line.startswith("Traceback"):
                kind = entry.get("exception", "").rpartition("\n")[2]
                errors.append(f"{log.name}: {entry.get('event', line)} {kind}")
    return errors


def _rows(database, query):
    return database.execute(query).fetchall()


def _repeated(values):
    return [(value, count) for value, count in Counter(values).items() if count > 1]


def unsettled(database, overdue_seconds=0):
    return _rows(
        database,
        f"""SELECT 'mail', id::text, reason FROM inbound_emails
            WHERE reason IN ('queued', 'running', 'sending', 'delivery_delayed', 'model_down')
        UNION ALL SELECT 'run', id::text, state FROM agent_runs WHERE ended_at IS NULL
        UNION ALL SELECT 'reply', id::text, state FROM replies WHERE state = 'sending' OR due_at IS NOT NULL
        UNION ALL SELECT 'job', id::text, status::text FROM procrastinate_jobs
            WHERE status <> 'todo' OR coalesce(scheduled_at <= now() - interval '{overdue_seconds} s', true)
        UNION ALL SELECT 'mail', mail_id::text, 'unindexed' FROM unindexed_mails""",
    )


def every_acknowledged_mail_is_stored_once_and_whole(database, seen):
    query = "SELECT header_id, raw FROM inbound_emails LEFT JOIN raw_mails ON mail_id = id"
    stored = _rows(database, query)
    raws = {header_id: _OUR_TRACE.sub(b"", raw or b"") for header_id, raw in stored}
    wrong = [each.header_id for each in seen.acknowledged if raws.get(each.header_id) != each.raw]
    return wrong + _repeated(header_id for header_id, _ in stored)


def no_mail_was_refused_for_good(database, seen):
    return [letter.header_id for letter in seen.given_up] + [c for c in seen.smtp_answers if c and c >= 500]


def follow_ups_are_in_their_threads(database, seen):
    threads = dict(_rows(database, "SELECT header_id, thread_key FROM inbound_emails"))
    return [
        letter.header_id
        for letter in seen.acknowledged
        if letter.follows and threads.get(letter.header_id) != threads.get(letter.follows)
    ]


def nothing_is_left_waiting(database, seen):
    """The watchdog of a finished send may fall due at this very moment."""
    return unsettled(database, overdue_seconds=10)


def every_mail_is_answered_or_shows_why_not(database, seen):
    """The model replies whenever it can, so only these reasons can be true."""
    return _rows(
        database,
        f"""SELECT id, status, reason FROM inbound_emails WHERE CASE
            WHEN sender = '{SPOOFED}' THEN status = 'quarantined' AND reason = 'unauthenticated'
            WHEN answered THEN reason IS NULL
            ELSE reason IN ('model_failure', 'interrupted', 'delivery_unknown')
        END IS NOT TRUE""",
    )


def most_mail_was_answered(database, seen):
    """Otherwise the checks on replies would prove little."""
    ((answered, mails),) = _rows(
        database, "SELECT count(*) FILTER (WHERE answered), count(*) FROM inbound_emails"
    )
    return [] if answered > mails / 2 else [f"{answered} of {mails}"]


def no_reply_reached_the_relay_twice(database, seen):
    return _repeated(reply.header_id for reply in seen.relayed)


def no_mail_got_two_replies(database, seen):
    written = _rows(
        database, f"SELECT inbound_id, count(*) FROM replies WHERE {_LEFT} GROUP BY 1 HAVING count(*) > 1"
    )
    return written + _repeated(reply.answers for reply in seen.relayed)


def every_sent_reply_reached_the_relay(database, seen):
    relayed = {(reply.header_id, reply.answers, reply.recipients) for reply in seen.relayed}
    sent = _rows(
        database,
        """SELECT r.header_id, cited.header_id, m.sender FROM inbound_emails m
        JOIN inbound_emails cited ON cited.id = coalesce(m.answered_with, m.id)
        LEFT JOIN replies r ON r.inbound_id = cited.id AND r.state = 'sent'
        WHERE r.id IS NOT NULL OR m.answered""",
    )
    return [row for row in sent if (row[0], row[1], (row[2],)) not in relayed]


def every_relayed_reply_is_recorded_as_sent_or_unknown(database, seen):
    recorded = _rows(database, f"SELECT header_id FROM replies WHERE {_LEFT}")
    return sorted({reply.header_id for reply in seen.relayed} - {header_id for (header_id,) in recorded})


def the_ledger_adds_up(database, seen):
    return _rows(
        database,
        f"""SELECT id, balance, entered, expected FROM (
            SELECT id, paid_points + free_points AS balance,
                (SELECT sum(paid + free) FROM point_entries WHERE owner_id = o.id) AS entered,
                {POINTS}
                    - (SELECT count(*) FROM inbound_emails WHERE owner_id = o.id AND status = 'dispatched')
                    - (SELECT count(*) FROM replies WHERE owner_id = o.id AND charges > 0 AND NOT refunded)
                    AS expected
            FROM owners o WHERE NOT is_operator
        ) AS books WHERE balance IS DISTINCT FROM entered OR balance <> expected""",
    )


def each_mail_and_reply_is_debited_once(database, seen):
    return _rows(
        database,
        """SELECT id, due.kind, entry.kind FROM (
            SELECT id, owner_id, 'email_inbound' AS kind FROM inbound_emails WHERE status = 'dispatched'
            UNION ALL SELECT id, owner_id, 'email_reply' FROM replies WHERE charges > 0
        ) AS due FULL JOIN (SELECT * FROM point_entries WHERE paid + free < 0) AS entry USING (id, owner_id)
        WHERE due.kind IS DISTINCT FROM entry.kind OR paid + free <> -1""",
    )


def no_hold_is_left_on_an_ended_run(database, seen):
    query = "SELECT id FROM budget_tasks LEFT JOIN agent_runs r USING (id) WHERE live AND "
    return _rows(database, query + "(r.state IS NULL OR r.ended_at IS NOT NULL)")


def every_model_request_had_a_committed_attempt(database, seen):
    query = "SELECT inbound_id::text FROM model_attempts a JOIN agent_runs r ON r.id = a.task_id"
    return list((Counter(seen.asked) - Counter(mail_id for (mail_id,) in _rows(database, query))).items())


def unproved_spending_counts_in_full(database, seen):
    return _rows(
        database,
        """SELECT id, actual_cost, budget_charge FROM budget_tasks t, LATERAL (
            SELECT coalesce(bool_and(complete), true) AS proved, coalesce(sum(cost), 0) AS cost
            FROM model_attempts WHERE task_id = t.id
        ) AS attempts
        WHERE NOT live AND CASE
            WHEN proved THEN actual_cost = cost
            ELSE actual_cost IS NULL AND budget_charge >= reservation
        END IS NOT TRUE""",
    )


def the_budget_adds_up(database, seen):
    return _rows(
        database,
        """SELECT owner_id, tasks.spent, hours.spent FROM (
            SELECT owner_id, sum(coalesce(actual_cost, budget_charge)) AS spent FROM budget_tasks GROUP BY 1
        ) AS tasks FULL JOIN (
            SELECT owner_id, sum(actual + estimated) AS spent FROM spending_hours GROUP BY 1
        ) AS hours USING (owner_id)
        WHERE tasks.spent IS DISTINCT FROM hours.spent""",
    )


def the_tallies_equal_a_recount(database, seen):
    return _rows(
        database,
        """SELECT inbox_id, tally.counts, recount.counts FROM (
            SELECT inbox_id, ARRAY[
                dispatched, unread, queued, needs_owner, answered, held, held_bytes, last_dispatch
            ] AS counts FROM inbox_tallies
        ) AS tally FULL JOIN (
            SELECT inbox_id, ARRAY[
                count(*) FILTER (WHERE status = 'dispatched'),
                count(*) FILTER (WHERE status = 'dispatched' AND read_at IS NULL),
                count(*) FILTER (WHERE reason = 'queued'),
                count(*) FILTER (WHERE reason IN ('model_failure', 'interrupted', 'delivery_unknown')),
                count(*) FILTER (WHERE answered),
                count(*) FILTER (WHERE status IN ('quarantined', 'failed')),
                coalesce(sum(size) FILTER (WHERE status IN ('quarantined', 'failed')), 0)::bigint,
                count(DISTINCT dispatch_seq)
            ] AS counts FROM inbound_emails GROUP BY 1
        ) AS recount USING (inbox_id)
        WHERE tally.counts IS DISTINCT FROM recount.counts""",
    )


def every_mail_is_searchable(database, seen):
    query = "SELECT header_id, tsvector_to_array(words) FROM inbound_emails JOIN mail_search USING (id)"
    indexed = dict(_rows(database, query))
    return [
        letter.header_id
        for letter in seen.acknowledged
        if letter.header_id not in seen.found or letter.word not in indexed.get(letter.header_id, ())
    ]


def no_process_died_or_logged_an_error(database, seen):
    return seen.deaths + seen.logged_errors


CHECKS = (
    every_acknowledged_mail_is_stored_once_and_whole,
    no_mail_was_refused_for_good,
    follow_ups_are_in_their_threads,
    nothing_is_left_waiting,
    every_mail_is_answered_or_shows_why_not,
    most_mail_was_answered,
    no_reply_reached_the_relay_twice,
    no_mail_got_two_replies,
    every_sent_reply_reached_the_relay,
    every_relayed_reply_is_recorded_as_sent_or_unknown,
    the_ledger_adds_up,
    each_mail_and_reply_is_debited_once,
    no_hold_is_left_on_an_ended_run,
    every_model_request_had_a_committed_attempt,
    unproved_spending_counts_in_full,
    the_budget_adds_up,
    the_tallies_equal_a_recount,
    every_mail_is_searchable,
    no_process_died_or_logged_an_error,
)


def failures(database, seen):
    return {check.__name__: wrong for check in CHECKS if (wrong := check(database, seen))}
