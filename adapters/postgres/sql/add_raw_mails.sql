-- The mails come end to end in one binary value, because an array of them would travel as hex.
INSERT INTO raw_mails (mail_id, raw)
SELECT id, substring($1::bytea FROM start + 1 FOR length)
FROM json_to_recordset($2::json) AS place (id uuid, start integer, length integer)
