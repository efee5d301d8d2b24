-- The attachment names and the replies of the mail `t`, whose content is `c`.
nullif(left(concat_ws(
    E'\n',
    CASE WHEN t.attachment_count > 0 THEN
        (SELECT string_agg(a ->> 'name', E'\n') FROM json_array_elements(c.attachments) a)
    END,
    (SELECT string_agg(r.text, E'\n' ORDER BY r.created_at, r.id) FROM replies r
    WHERE r.inbound_id = t.id AND r.state NOT IN ('rejected', 'superseded'))
), {characters:d}), '')
