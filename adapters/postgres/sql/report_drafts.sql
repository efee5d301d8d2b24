SELECT state, attempts > 0, count(*)
FROM replies
WHERE inbox_id = $1 AND created_at >= $2 AND created_at < $3 AND hold IS NOT NULL
    AND NOT hands_over AND NOT (withdrawn AND attempts = 0)
GROUP BY 1, 2
