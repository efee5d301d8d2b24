-- The mail `t` with the counts of its thread.
json_build_object(
    'mail', t,
    'inbound_count', thread.inbound_count,
    'unread_count', thread.unread_count,
    'reply_count', (SELECT count(*) FROM replies r WHERE r.thread_key = t.thread_key AND r.state <> 'rejected')
) AS listed
FROM page t, LATERAL (
    SELECT
        count(*) FILTER (WHERE m.status = t.status) AS inbound_count,
        count(*) FILTER (WHERE m.status = t.status AND m.read_at IS NULL) AS unread_count
    FROM inbound_emails m
    WHERE m.thread_key = t.thread_key
) AS thread
