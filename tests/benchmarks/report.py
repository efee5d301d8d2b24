"""The report of a year's mail. The history is copied in SQL from one mail that the agent really answered."""

from tests.benchmarks.rig import caller_of
from tests.support.postgres import sql
from tests.support.product import wait_for

RANGES = {"the last 30 days": "days=30", "the whole year": "days=366"}

# Of 20 mails, 11 are answered by the agent alone, 6 after approval and 1 by a person.
_MAILS = """
INSERT INTO inbound_emails
SELECT copy.* FROM inbound_emails m, generate_series(1, %s - 1) n,
    LATERAL (SELECT m.created_at - interval '365 days' * (1 - n / %s::float) AS at, mod(n, 20) AS kind) made,
    jsonb_populate_record(m, jsonb_build_object(
        'id', gen_random_uuid(), 'thread_key', gen_random_uuid(), 'delivery_key', gen_random_uuid(),
        'created_at', at, 'preview', repeat('Where is my order? ', 8), 'answered', kind < 18,
        'reason', CASE kind WHEN 18 THEN 'agent_declined' WHEN 19 THEN 'dismissed' END,
        'answered_at', CASE WHEN kind < 18 THEN at + interval '1 ms' * mod(n * 7919::bigint, 3600000) END,
        'answered_by', CASE WHEN kind < 11 THEN 'agent' WHEN kind < 17 THEN 'approval'
            WHEN kind = 17 THEN 'person' END,
        'waited_for', CASE WHEN kind < 11 THEN '[]' WHEN kind < 17 THEN '["pending_approval"]'
            ELSE '["escalated"]' END::jsonb
    )) copy
WHERE m.id = %s"""
_REPLIES = """
INSERT INTO replies
SELECT copy.* FROM replies r JOIN inbound_emails m ON m.inbox_id = r.inbox_id AND m.id <> r.inbound_id,
    jsonb_populate_record(r, jsonb_build_object(
        'id', gen_random_uuid(), 'inbound_id', m.id, 'thread_key', m.thread_key, 'created_at', m.created_at,
        'hold', CASE m.answered_by WHEN 'approval' THEN 'review' END
    )) copy
WHERE r.inbound_id = %s AND m.answered ORDER BY m.created_at"""
_TASKS = """
INSERT INTO budget_tasks
SELECT copy.* FROM budget_tasks t JOIN inbound_emails m ON m.inbox_id = t.inbox_id AND m.id <> %s,
    jsonb_populate_record(t, jsonb_build_object(
        'id', gen_random_uuid(), 'admitted_at', m.created_at, 'mail_received_at', m.created_at
    )) copy
WHERE t.inbox_id = %s ORDER BY m.created_at"""


def report_times(product, count):
    desk = _year_of_mail(product, count)
    caller = caller_of(product, desk.api)
    assert caller.json(f"{desk.path}/stats?days=366")["received"] == count
    return [
        [
            f"Report of {name}, from {count:,} mails",
            f"{caller.median_ms(f'{desk.path}/stats?{query}'):,.0f} ms",
        ]
        for name, query in RANGES.items()
    ]


def _year_of_mail(product, count):
    desk, url = product.desk(timeZone="Europe/Berlin"), product.database_url
    mail_id = product.send(desk)["id"]
    wait_for(lambda: sql(url, "SELECT 1 FROM budget_tasks WHERE inbox_id = %s AND NOT live", desk.inbox_id))
    sql(url, _MAILS, count, count, mail_id)
    sql(url, _REPLIES, mail_id)
    sql(url, _TASKS, mail_id, desk.inbox_id)
    sql(url, "VACUUM ANALYZE inbound_emails, replies, budget_tasks")
    return desk
