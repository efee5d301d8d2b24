-- The first parameter is the inbox. Its newest landmarks are a sample of its mail.
WITH sample AS NOT MATERIALIZED (
    SELECT sender, words FROM mail_search WHERE landmark AND inbox_id = $1 ORDER BY created_at DESC LIMIT 64
)
SELECT
    (SELECT created_at FROM inbound_emails t WHERE {reach} ORDER BY created_at, id LIMIT 1),
    (SELECT created_at FROM inbound_emails t WHERE {reach} ORDER BY created_at DESC, id DESC LIMIT 1),
    {senders}
