-- The mail `t` with the counts of its thread.
json_build_object(
    'mail', t,
    'mail_count', thread.mail_count,
    'inbound_count', thread.inbound_count,
    'unread_count', thread.unread_count,
    'thread_reasons', coalesce(thread.reasons, '{}'),
    'assignee_id', (SELECT person_id FROM assignments a WHERE a.thread_key = t.thread_key),
    'reply_count', (
        SELECT count(*) FROM replies r WHERE r.thread_key = t.thread_key AND r.state NOT IN ('rejected', 'superseded')
    )
) AS listed
FROM page t, LATERAL (
    SELECT
        count(*) AS mail_count,
        count(*) FILTER (WHERE m.status = t.status) AS inbound_count,
        count(*) FILTER (WHERE m.status = t.status AND m.read_at IS NULL) AS unread_count,
        array_agg(DISTINCT m.reason) FILTER (WHERE m.status = 'dispatched' AND m.reason IS NOT NULL) AS reasons
    FROM inbound_emails m
    WHERE m.thread_key = t.thread_key
) AS thread
