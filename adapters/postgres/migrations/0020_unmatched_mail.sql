DROP INDEX needs_person;
CREATE INDEX needs_person ON inbound_emails (inbox_id, created_at, id) WHERE reason IN (
    'delivery_failed', 'delivery_unknown', 'budget_run_limit', 'agent_silent', 'no_new_draft', 'model_failure',
    'webhook_failure', 'interrupted', 'suppressed', 'workflow_failed', 'workflow_inactive', 'workflow_missing',
    'workflow_rate_limited', 'restored', 'encrypted', 'not_delivered', 'escalated', 'taken_over',
    'unverified_answer', 'unmatched_answer', 'reply_overtaken', 'pending_approval', 'message_unanswered',
    'workflow_unmatched'
);
CREATE OR REPLACE FUNCTION needs_a_person(status text, reason text) RETURNS boolean LANGUAGE sql IMMUTABLE
RETURN status <> 'discarded' AND reason IN (
    'delivery_failed', 'delivery_unknown', 'budget_run_limit', 'agent_silent', 'no_new_draft', 'model_failure',
    'webhook_failure', 'interrupted', 'suppressed', 'workflow_failed', 'workflow_inactive', 'workflow_missing',
    'workflow_rate_limited', 'restored', 'encrypted', 'not_delivered', 'escalated', 'taken_over',
    'unverified_answer', 'unmatched_answer', 'reply_overtaken', 'pending_approval', 'message_unanswered',
    'workflow_unmatched'
);
