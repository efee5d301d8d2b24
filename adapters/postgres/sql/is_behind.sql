-- Whether the inbox may have mail with no entry yet. A long queue is not read to its end, and counts as a yes.
SELECT count(*) = 1000 OR coalesce(bool_or(
    (SELECT inbox_id FROM inbound_emails WHERE id = mail_id) = $1
    AND (SELECT true FROM mail_search WHERE id = mail_id) IS NULL
), false)
FROM (SELECT mail_id FROM unindexed_mails ORDER BY position LIMIT 1000) head
