-- Encrypted mail waits for a person, replies continue Outlook's threads, and stored mail is read again.

ALTER TABLE inbound_emails ADD encrypted boolean NOT NULL DEFAULT false;
ALTER TABLE mail_contents ADD outlook_thread json, ADD outdated boolean NOT NULL DEFAULT true;
ALTER TABLE mail_contents ALTER outdated SET DEFAULT false;
ALTER TABLE replies ADD outlook_thread json;

CREATE INDEX ON mail_contents (mail_id) WHERE outdated;

DROP INDEX needs_person;
CREATE INDEX needs_person ON inbound_emails (inbox_id, created_at, id) WHERE reason IN (
    'delivery_failed', 'delivery_unknown', 'budget_run_limit', 'agent_silent', 'no_new_draft', 'model_failure',
    'webhook_failure', 'interrupted', 'suppressed', 'workflow_failed', 'workflow_inactive', 'workflow_missing',
    'workflow_rate_limited', 'restored', 'encrypted', 'not_delivered', 'escalated', 'reply_overtaken',
    'pending_approval'
);
CREATE OR REPLACE FUNCTION needs_a_person(status text, reason text) RETURNS boolean LANGUAGE sql IMMUTABLE
RETURN status <> 'discarded' AND reason IN (
    'delivery_failed', 'delivery_unknown', 'budget_run_limit', 'agent_silent', 'no_new_draft', 'model_failure',
    'webhook_failure', 'interrupted', 'suppressed', 'workflow_failed', 'workflow_inactive', 'workflow_missing',
    'workflow_rate_limited', 'restored', 'encrypted', 'not_delivered', 'escalated', 'reply_overtaken',
    'pending_approval'
);

-- Search finds a mail by its new text. One that is not indexed yet is on the queue already.
CREATE FUNCTION index_new_text() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    WITH stale AS (DELETE FROM mail_search WHERE id = NEW.mail_id RETURNING id)
    INSERT INTO unindexed_mails (mail_id) SELECT id FROM stale;
    RETURN NULL;
END $$;

CREATE TRIGGER index_new_text AFTER UPDATE OF text ON mail_contents
    FOR EACH ROW WHEN (OLD.text <> NEW.text) EXECUTE FUNCTION index_new_text();
