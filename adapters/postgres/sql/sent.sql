-- Replies are read newest first, until the page is full.
WITH last_replies AS (
    SELECT r.id, r.sent_at, r.inbound_id, left(r.text, {characters:d}) AS text
    FROM replies r
    WHERE r.inbox_id = {inbox} AND r.state = 'sent' AND {wanted}
        AND NOT EXISTS (
            SELECT FROM replies later
            WHERE later.thread_key = r.thread_key AND later.state = 'sent'
                AND (later.sent_at, later.id) > (r.sent_at, r.id) AND {later_wanted}
            OFFSET 0
        )
    ORDER BY r.sent_at DESC, r.id DESC LIMIT {limit:d}
),
page AS (SELECT * FROM inbound_emails WHERE id = ANY (ARRAY(SELECT inbound_id FROM last_replies)))
SELECT json_build_object('listed', listed, 'reply_id', last.id, 'sent_at', last.sent_at, 'text', last.text)
FROM last_replies last JOIN (SELECT t.id, {listed}) AS mail ON mail.id = last.inbound_id
ORDER BY last.sent_at DESC, last.id DESC
