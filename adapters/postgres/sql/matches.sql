-- Words and senders are looked for apart, so that each can take its own best plan: a walk from the newest
-- mail when matches are many, and its index when they are few. Only the survivors' words are ranked.
WITH hits AS (
    (SELECT s.created_at, s.id, t.thread_key FROM mail_search s JOIN inbound_emails t USING (id)
    WHERE s.words @@ {phrases} AND {wanted} ORDER BY s.created_at DESC, s.id DESC LIMIT {limit:d})
    UNION
    (SELECT s.created_at, s.id, t.thread_key FROM mail_search s JOIN inbound_emails t USING (id)
    WHERE {sender} AND {wanted} ORDER BY s.created_at DESC, s.id DESC LIMIT {limit:d})
    ORDER BY created_at DESC, id DESC LIMIT {limit:d}
)
SELECT hits.*, (SELECT ts_rank_cd(s.words, {phrases}) + ({sender})::int FROM mail_search s WHERE s.id = hits.id)
FROM hits
ORDER BY created_at DESC, id DESC
