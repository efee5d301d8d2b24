-- Each parameter is a column, with a line for each mail.
WITH written AS (
    INSERT INTO mail_search (id, inbox_id, created_at, landmark, sender_key, sender, words)
    SELECT
        t.id, t.inbox_id, t.created_at, landmark::boolean,
        hashtextextended(coalesce(mail.sender, ''), uuid_hash_extended(t.inbox_id, 0)), coalesce(mail.sender, ''),
        periods::tsvector || setweight(to_tsvector('simple', coalesce(subject, '')), 'A') || to_tsvector('simple', body)
    FROM ROWS FROM (
        string_to_table($1, E'\n'), string_to_table($2, E'\n'), string_to_table($3, E'\n'),
        string_to_table($4, E'\n'), string_to_table($5, E'\n'), string_to_table($6, E'\n')
    ) AS mail (id, landmark, sender, subject, body, periods),
        LATERAL (SELECT id, inbox_id, created_at FROM inbound_emails WHERE id = mail.id::uuid OFFSET 0) t
    ON CONFLICT (id) DO UPDATE SET sender_key = excluded.sender_key, sender = excluded.sender, words = excluded.words
    RETURNING sender_key, inbox_id, sender
)
INSERT INTO mail_senders (key, inbox_id, sender) SELECT * FROM written ON CONFLICT DO NOTHING
