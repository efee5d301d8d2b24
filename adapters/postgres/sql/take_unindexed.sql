-- Takes the head of the queue. If the transaction fails, it is back on it. One process indexes at a time, so
-- that an older reading of a mail cannot replace a newer one.
WITH taken AS (
    DELETE FROM unindexed_mails
    WHERE position = ANY (ARRAY(
        SELECT position FROM unindexed_mails WHERE (SELECT pg_try_advisory_xact_lock(indexing_lock()))
        ORDER BY position LIMIT $1
    ))
    RETURNING mail_id
)
SELECT
    count(*),
    array_agg(DISTINCT mail_id)::text,
    -- Since the queue comes back too, the commit need not wait for the disk.
    set_config('synchronous_commit', 'off', true),
    -- A deletion may hold one of these mails while it waits for the lock. Indexing gives way.
    set_config('lock_timeout', '100ms', true)
FROM taken
