-- A person can take a thread over, and what they answer from their own mail program is recorded in it.

ALTER TABLE agent_email_thread_sessions ADD taken_over_by text, ADD handed_back_at timestamptz;
ALTER TABLE replies ADD written_by text, ADD withdrawn boolean NOT NULL DEFAULT false;

CREATE TABLE person_answers (
    id uuid PRIMARY KEY,
    inbox_id uuid NOT NULL REFERENCES agent_email_inboxes ON DELETE CASCADE,
    recipient text NOT NULL,
    written_at timestamptz NOT NULL,
    author text NOT NULL,
    author_name text NOT NULL,
    subject text NOT NULL,
    text text NOT NULL,
    header_id text NOT NULL,
    reference_ids json NOT NULL
);
CREATE INDEX ON person_answers (inbox_id, recipient);

DROP INDEX needs_person;
CREATE INDEX needs_person ON inbound_emails (inbox_id, created_at, id) WHERE reason IN (
    'delivery_failed', 'delivery_unknown', 'budget_run_limit', 'agent_silent', 'no_new_draft', 'model_failure',
    'webhook_failure', 'interrupted', 'suppressed', 'workflow_failed', 'workflow_inactive', 'workflow_missing',
    'workflow_rate_limited', 'restored', 'encrypted', 'not_delivered', 'escalated', 'taken_over',
    'unverified_answer', 'unmatched_answer', 'reply_overtaken', 'pending_approval'
);
CREATE OR REPLACE FUNCTION needs_a_person(status text, reason text) RETURNS boolean LANGUAGE sql IMMUTABLE
RETURN status <> 'discarded' AND reason IN (
    'delivery_failed', 'delivery_unknown', 'budget_run_limit', 'agent_silent', 'no_new_draft', 'model_failure',
    'webhook_failure', 'interrupted', 'suppressed', 'workflow_failed', 'workflow_inactive', 'workflow_missing',
    'workflow_rate_limited', 'restored', 'encrypted', 'not_delivered', 'escalated', 'taken_over',
    'unverified_answer', 'unmatched_answer', 'reply_overtaken', 'pending_approval'
);
