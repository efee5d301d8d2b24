INSERT INTO mail_search (id, inbox_id, created_at, sender, words)
SELECT id, inbox_id, created_at, sender, setweight(to_tsvector('simple', subject), 'A') || to_tsvector('simple', text)
FROM json_to_recordset($1::json)
    AS mail (id uuid, inbox_id uuid, created_at timestamptz, sender text, subject text, text text)
