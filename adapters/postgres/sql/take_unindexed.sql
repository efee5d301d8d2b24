-- Takes the oldest mails off the queue. If the transaction fails, they are back on it.
WITH taken AS (
    DELETE FROM unindexed_mails
    WHERE position = ANY (ARRAY(
        SELECT position FROM unindexed_mails ORDER BY position LIMIT $1 FOR UPDATE SKIP LOCKED
    ))
    RETURNING mail_id
)
SELECT
    (SELECT count(*) FROM taken),
    (SELECT json_agg(mail) FROM (
        SELECT
            m.id, m.inbox_id, m.created_at, m.sender, m.sender_name, m.subject,
            (SELECT left(c.text, $2) FROM mail_contents c WHERE c.mail_id = m.id) AS text
        FROM inbound_emails m
        WHERE m.id = ANY (ARRAY(SELECT mail_id FROM taken))
    ) AS mail),
    -- For the same reason its commit need not wait for the disk.
    set_config('synchronous_commit', 'off', true)
