"""A short storm with every kind of fault, and proof that each check notices what it is there for."""

import pytest
from attrs import evolve

from tests.faults import checks
from tests.faults.storm import Storm, fleet_for_storm
from tests.faults.traffic import Letter

KILLS, SEED = 7, 1
MAIL = "(SELECT inbound_id FROM replies WHERE state = 'sent' ORDER BY id LIMIT 1)"
TASK = "(SELECT id FROM budget_tasks WHERE actual_cost > 0 ORDER BY id LIMIT 1)"

# Each is SQL, or a function that gives changes to the evidence.
TAMPERINGS = {
    checks.every_acknowledged_mail_is_stored_once_and_whole: [
        f"DELETE FROM inbound_emails WHERE id = {MAIL}",
        f"UPDATE raw_mails SET raw = substr(raw, 2) WHERE mail_id = {MAIL}",
        f"""CREATE TEMPORARY TABLE twin AS SELECT * FROM inbound_emails WHERE id = {MAIL};
        UPDATE twin SET id = gen_random_uuid(), delivery_key = gen_random_uuid();
        INSERT INTO inbound_emails SELECT * FROM twin;
        INSERT INTO raw_mails SELECT twin.id, raw FROM twin, raw_mails WHERE mail_id IN (
            SELECT id FROM inbound_emails WHERE header_id = twin.header_id)""",
    ],
    checks.no_mail_was_refused_for_good: [
        lambda seen: {"smtp_answers": [250, 550]},
        lambda seen: {"given_up": [Letter(seen.acknowledged[0].desk)]},
    ],
    checks.follow_ups_are_in_their_threads: ["UPDATE inbound_emails SET thread_key = gen_random_uuid()"],
    checks.nothing_is_left_waiting: [
        f"UPDATE inbound_emails SET reason = 'queued' WHERE id = {MAIL}",
        f"UPDATE agent_runs SET state = 'running', ended_at = NULL WHERE id = {TASK}",
        f"UPDATE replies SET state = 'sending' WHERE inbound_id = {MAIL}",
        "INSERT INTO procrastinate_jobs (queue_name, task_name, status) VALUES ('mailward', 'wake', 'doing')",
    ],
    checks.every_mail_is_answered_or_shows_why_not: [
        f"UPDATE inbound_emails SET answered = false WHERE id = {MAIL}"
    ],
    checks.most_mail_was_answered: ["UPDATE inbound_emails SET answered = false"],
    checks.no_reply_reached_the_relay_twice: [lambda seen: {"relayed": [*seen.relayed, seen.relayed[0]]}],
    checks.no_mail_got_two_replies: [
        f"UPDATE replies SET inbound_id = {MAIL}",
        lambda seen: {"relayed": [*seen.relayed, evolve(seen.relayed[0], header_id="<other@example.com>")]},
    ],
    checks.every_sent_reply_reached_the_relay: [
        f"UPDATE replies SET header_id = '<other@example.com>' WHERE inbound_id = {MAIL}",
        lambda seen: {"relayed": [evolve(each, recipients=("other@example.com",)) for each in seen.relayed]},
    ],
    checks.every_relayed_reply_is_recorded_as_sent_or_unknown: [
        f"UPDATE replies SET state = 'permanent_error' WHERE inbound_id = {MAIL}"
    ],
    checks.the_ledger_adds_up: [
        "UPDATE owners SET paid_points = paid_points + 1",
        f"DELETE FROM point_entries WHERE id = {MAIL}",
    ],
    checks.each_mail_and_reply_is_debited_once: [
        f"DELETE FROM point_entries WHERE id IN (SELECT id FROM replies WHERE inbound_id = {MAIL})",
        f"""INSERT INTO point_entries
        SELECT gen_random_uuid(), owner_id, created_at, kind, paid, free, undoes, note
        FROM point_entries WHERE id = {MAIL}""",
    ],
    checks.no_hold_is_left_on_an_ended_run: [
        f"UPDATE budget_tasks SET live = true, actual_cost = NULL, budget_charge = NULL WHERE id = {TASK}"
    ],
    checks.every_model_request_had_a_committed_attempt: ["DELETE FROM model_attempts"],
    checks.unproved_spending_counts_in_full: [
        f"UPDATE model_attempts SET complete = false WHERE task_id = {TASK}"
    ],
    checks.the_budget_adds_up: ["UPDATE spending_hours SET estimated = estimated + 1"],
    checks.the_tallies_equal_a_recount: ["UPDATE inbox_tallies SET unread = unread + 1"],
    checks.every_mail_is_searchable: [
        f"DELETE FROM mail_search WHERE id = {MAIL}",
        lambda seen: {"found": seen.found - {seen.acknowledged[0].header_id}},
    ],
    checks.no_process_died_or_logged_an_error: [
        lambda seen: {"deaths": ["worker1-0.log ended with 1"]},
        lambda seen: {"logged_errors": ["worker1-0.log: a background chore failed"]},
    ],
}


@pytest.fixture(scope="module")
def aftermath(tmp_path_factory):
    with fleet_for_storm(tmp_path_factory.mktemp("storm"), SEED) as fleet:
        seen = Storm(fleet, SEED).run(KILLS)
        for member in fleet.members:
            member.kill()
        with fleet.connect() as database:
            yield database, seen


@pytest.mark.parametrize("check", checks.CHECKS)
def test_after_the_storm(aftermath, check):
    assert check(*aftermath) == []


@pytest.mark.parametrize("check", checks.CHECKS)
def test_a_check_notices_tampering(aftermath, check):
    database, seen = aftermath
    for tampering in TAMPERINGS[check]:
        with database.transaction(force_rollback=True):
            if isinstance(tampering, str):
                database.execute(tampering)
            changes = tampering(seen) if callable(tampering) else {}
            assert check(database, evolve(seen, **changes)), tampering
