-- One pass over the mail of the days that begin at $2, with no join.
SELECT
    width_bucket(created_at, $2::timestamptz[]) - 1,
    status,
    reason,
    automatic IS NOT NULL,
    answered_by,
    waited_for::text,
    count(*),
    array_agg(greatest(date_part('epoch', answered_at - created_at), 0)) FILTER (WHERE answered_at IS NOT NULL)
FROM inbound_emails
WHERE inbox_id = $1 AND created_at >= $3 AND created_at < $4 AND NOT imported
GROUP BY 1, 2, 3, 4, 5, 6
