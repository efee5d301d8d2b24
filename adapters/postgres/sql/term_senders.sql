-- The senders that meet a term. Looking up a prefix or a part of a sender reads all its matches, whatever their
-- time. So where many mails meet it, the answer is null, and the term is only tested on the mail that is read.
CASE WHEN (SELECT count(*) FILTER (WHERE {costly}) * 16 < count(*) FROM sample s) THEN
    ARRAY(SELECT key FROM mail_senders WHERE inbox_id = $1 AND {sender})
END
