-- People are told when mail needs them, and a mail keeps what the report says of it.

ALTER TABLE inbound_emails
    ADD unnoticed boolean NOT NULL DEFAULT false,
    ADD noticed_at timestamptz,
    ADD waited_for json NOT NULL DEFAULT '[]',
    ADD answered_at timestamptz,
    ADD answered_by text;

-- Of earlier waits, only the present one is known.
UPDATE inbound_emails SET unnoticed = needs_a_person(status, reason), waited_for = json_build_array(reason)
WHERE needs_a_person(status, reason) OR reason IN (
    'model_down', 'webhook_down', 'delivery_delayed', 'budget', 'insufficient_credit', 'reply_limit', 'sender_cap',
    'paused'
);

UPDATE inbound_emails m SET
    answered_at = first.sent_at,
    answered_by = CASE WHEN first.hold IS NULL THEN 'agent' ELSE 'approval' END
FROM (
    SELECT DISTINCT ON (mail_id) * FROM (
        SELECT inbound_id AS mail_id, sent_at, hold, state, hands_over FROM replies
        UNION ALL
        SELECT e.id, r.sent_at, r.hold, r.state, r.hands_over
        FROM inbound_emails e JOIN replies r ON r.id = e.answered_with
    ) answers
    WHERE state = 'sent' AND sent_at IS NOT NULL AND NOT hands_over
    ORDER BY mail_id, sent_at
) first
WHERE m.id = first.mail_id AND NOT m.imported;

-- Mail that needs nobody enters neither of these.
CREATE INDEX ON inbound_emails (owner_id, created_at, id) WHERE unnoticed;
CREATE INDEX ON inbound_emails (inbox_id, reason, noticed_at) WHERE noticed_at IS NOT NULL;

ALTER TABLE budget_tasks ADD inbox_id uuid, ADD mail_received_at timestamptz;
UPDATE budget_tasks t SET inbox_id = m.inbox_id, mail_received_at = m.created_at
FROM agent_runs r JOIN inbound_emails m ON m.id = r.inbound_id
WHERE r.id = t.id AND r.surface = 'email';
CREATE INDEX ON budget_tasks (inbox_id, mail_received_at) WHERE inbox_id IS NOT NULL;

CREATE INDEX ON replies (inbox_id, created_at) INCLUDE (state, attempts, withdrawn) WHERE hold IS NOT NULL;

CREATE TABLE alert_recipients (
    id uuid PRIMARY KEY,
    owner_id uuid REFERENCES owners ON DELETE CASCADE,
    member_id uuid REFERENCES members ON DELETE CASCADE,
    frequency text NOT NULL,
    due_at timestamptz,
    tried_at timestamptz,
    told_at timestamptz,
    failures integer NOT NULL,
    problem text
);
CREATE INDEX ON alert_recipients (owner_id);
CREATE INDEX ON alert_recipients (member_id);
CREATE INDEX ON alert_recipients (due_at) WHERE due_at IS NOT NULL;

CREATE TABLE noticed_backlogs (
    id uuid PRIMARY KEY,
    owner_id uuid NOT NULL,
    inbox_id uuid NOT NULL REFERENCES agent_email_inboxes ON DELETE CASCADE,
    cause text NOT NULL,
    count bigint NOT NULL,
    pause text,
    quota text,
    grew_at timestamptz NOT NULL
);
CREATE INDEX ON noticed_backlogs (inbox_id);
