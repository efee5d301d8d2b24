-- The last column is what the mail before it is found by, where this one quotes anything.
SELECT
    t.id, t.inbox_id, t.created_at, t.sender_name, t.sender, t.subject, c.text,
    coalesce({added}, ''),
    coalesce(CASE WHEN c.text LIKE E'%\n>%' THEN (
        SELECT concat_ws(E'\n', left(c.text, {characters:d}), {added})
        FROM (
            SELECT e.id, e.attachment_count FROM inbound_emails e
            WHERE e.thread_key = t.thread_key AND (e.created_at, e.id) < (t.created_at, t.id)
                AND e.status = 'dispatched'
            ORDER BY e.created_at DESC, e.id DESC LIMIT 1
        ) t, LATERAL (SELECT text, attachments FROM mail_contents WHERE mail_id = t.id OFFSET 0) c
    ) END, '')
FROM unnest($1::uuid[]) AS taken (id),
    LATERAL (SELECT * FROM inbound_emails WHERE id = taken.id OFFSET 0) t,
    LATERAL (
        -- Cutting text means counting its characters, so only long text is cut.
        SELECT CASE WHEN octet_length(text) > {characters:d} THEN left(text, {characters:d}) ELSE text END AS text,
            attachments
        FROM mail_contents WHERE mail_id = t.id OFFSET 0
    ) c
