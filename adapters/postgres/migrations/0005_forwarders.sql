-- An inbox names the forms and groups that write on behalf of others.

ALTER TABLE agent_email_inboxes ADD forwarders json NOT NULL DEFAULT '[]';
ALTER TABLE inbound_emails ADD forwarding json;

-- Unanswered mail with a Reply-To can still reach its writer. Its other headers were not kept apart.
UPDATE inbound_emails m SET forwarding = json_build_object(
    'author', json_build_object('address', m.sender_as_written, 'name', m.sender_name),
    'group', CASE WHEN m.automatic = 'list' AND m.sender_name LIKE '% via %' THEN m.sender END,
    'reply_to', others.mailboxes,
    'automatic_in_group', nullif(m.automatic, 'list'),
    'automatic_in_form', nullif(m.automatic, 'list'),
    'author_proof', c.authentication -> 'proof'
)
FROM mail_contents c, LATERAL (
    SELECT json_agg(mailbox) AS mailboxes FROM json_array_elements(c.reply_to) AS mailbox
    WHERE lower(mailbox ->> 'address') <> lower(c.authors -> 0 ->> 'address')
) AS others
WHERE c.mail_id = m.id AND others.mailboxes IS NOT NULL AND m.sender <> '' AND NOT m.answered AND NOT m.imported;

CREATE INDEX ON inbound_emails (inbox_id, created_at, id) WHERE forwarding IS NOT NULL AND NOT answered;

-- Search finds a mail under its new correspondent. One that is not indexed yet is on the queue already.
CREATE FUNCTION index_again() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    WITH stale AS (DELETE FROM mail_search WHERE id = NEW.id RETURNING id)
    INSERT INTO unindexed_mails (mail_id) SELECT id FROM stale;
    RETURN NULL;
END $$;

CREATE TRIGGER index_again AFTER UPDATE OF sender ON inbound_emails
    FOR EACH ROW WHEN (OLD.sender <> NEW.sender) EXECUTE FUNCTION index_again();
