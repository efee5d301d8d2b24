-- Candidates are held against the filters newest first, until there are enough. Only those are ranked.
SELECT hit.created_at, hit.id, t.thread_key, (SELECT ({rank})::float8 FROM mail_search s WHERE s.id = hit.id)
FROM (SELECT * FROM ({candidates}) candidate ORDER BY created_at DESC, id DESC OFFSET 0) hit,
    LATERAL (SELECT thread_key FROM inbound_emails t WHERE t.id = hit.id AND {wanted} OFFSET 0) t
ORDER BY hit.created_at DESC, hit.id DESC LIMIT {limit}
