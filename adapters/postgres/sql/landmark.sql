SELECT created_at FROM mail_search WHERE landmark AND inbox_id = $1 AND created_at <= $2
ORDER BY created_at DESC OFFSET $3 LIMIT 1
