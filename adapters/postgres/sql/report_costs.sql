SELECT
    width_bucket(mail_received_at, $2::timestamptz[]) - 1,
    coalesce(sum(actual_cost), 0)::bigint,
    coalesce(sum(coalesce(budget_charge, reservation)) FILTER (WHERE actual_cost IS NULL), 0)::bigint
FROM budget_tasks
WHERE inbox_id = $1 AND mail_received_at >= $3 AND mail_received_at < $4
GROUP BY 1
