-- Mail says when it goes on, one reply can answer several mails, and a model that is down is paused.

CREATE TABLE model_health (
    key text PRIMARY KEY,
    failures integer NOT NULL,
    first_run_id uuid,
    doubtful boolean NOT NULL,
    detail text NOT NULL,
    pause text,
    paused_at timestamptz,
    next_probe_at timestamptz,
    next_new_run_at timestamptz,
    succeeded_at timestamptz,
    resumed_at timestamptz
);

ALTER TABLE conversations ADD awaited_budget bigint NOT NULL DEFAULT 0;

ALTER TABLE agent_email_thread_sessions ADD redraft_of uuid, ADD redraft_note text NOT NULL DEFAULT '';

ALTER TABLE agent_runs
    ADD seen_seq bigint NOT NULL DEFAULT 0,
    ADD withheld integer NOT NULL DEFAULT 0,
    ADD withheld_own boolean NOT NULL DEFAULT false,
    ADD awaits_model boolean NOT NULL DEFAULT false,
    ADD failed_at timestamptz,
    ADD strikes integer NOT NULL DEFAULT 0;
UPDATE agent_runs r SET seen_seq = m.dispatch_seq
FROM inbound_emails m WHERE m.id = r.inbound_id AND m.dispatch_seq IS NOT NULL AND r.ended_at IS NULL;
CREATE INDEX ON agent_runs (owner_id, failed_at, id) WHERE awaits_model;

ALTER TABLE replies
    ADD run_id uuid,
    ADD charges integer NOT NULL DEFAULT 0,
    ADD handed_over boolean NOT NULL DEFAULT false,
    ADD in_hourly_queue boolean NOT NULL DEFAULT false,
    ADD replaced boolean NOT NULL DEFAULT false,
    ADD restored boolean NOT NULL DEFAULT false;
UPDATE replies SET charges = 1, handed_over = true WHERE attempts > 0;
UPDATE replies SET state = 'unresolved' WHERE state = 'rejected' AND outcome_unknown;
UPDATE replies SET due_at = NULL WHERE state = 'limited' AND stale;
-- A failed reply can now be tried again, which must not follow a later reply to its mail.
UPDATE replies r SET replaced = true WHERE state IN ('permanent_error', 'not_delivered') AND EXISTS (
    SELECT FROM replies later
    WHERE later.inbound_id = r.inbound_id AND (later.created_at, later.id) > (r.created_at, r.id)
);
CREATE INDEX ON replies (inbox_id, created_at, id) WHERE state = 'limited';

ALTER TABLE inbound_emails
    ADD due_at timestamptz,
    ADD answered_with uuid,
    ADD imported boolean NOT NULL DEFAULT false,
    ADD discarded_at timestamptz;
UPDATE inbound_emails SET imported = true WHERE id IN (SELECT mail_id FROM mail_contents WHERE source = 'import');
UPDATE inbound_emails SET discarded_at = now() WHERE status = 'discarded';
UPDATE inbound_emails SET reason = 'delivery_unresolved'
WHERE reason = 'reply_rejected' AND id IN (SELECT inbound_id FROM replies WHERE state = 'unresolved');
UPDATE inbound_emails SET reason = 'reply_overtaken', reason_detail = NULL
WHERE reason IN ('reply_limit', 'insufficient_credit')
    AND id IN (SELECT inbound_id FROM replies WHERE state IN ('limited', 'insufficient_credit') AND stale);
-- A reply that was written with an agent's key and refused by a limit is not kept.
UPDATE inbound_emails SET reason = 'awaiting_agent', reason_detail = NULL
WHERE reason = 'reply_limit' AND id NOT IN (SELECT inbound_id FROM replies WHERE state = 'limited');
UPDATE inbound_emails m SET due_at = r.due_at
FROM replies r WHERE r.inbound_id = m.id AND r.due_at IS NOT NULL AND m.reason IN ('reply_limit', 'delivery_delayed');

DO $$
DECLARE
    name text;
BEGIN
    FOR name IN
        SELECT indexname FROM pg_indexes
        WHERE schemaname = current_schema() AND tablename = 'inbound_emails' AND indexdef LIKE '%WHERE (reason %'
    LOOP
        EXECUTE format('DROP INDEX %I', name);
    END LOOP;
END $$;

CREATE INDEX open_to_agent ON inbound_emails (inbox_id, dispatch_seq) WHERE reason IN (
    'queued', 'running', 'awaiting_agent', 'budget', 'sender_cap', 'model_down', 'webhook_down', 'agent_silent',
    'model_failure', 'webhook_failure', 'interrupted'
);
CREATE INDEX needs_person ON inbound_emails (inbox_id, created_at, id) WHERE reason IN (
    'delivery_failed', 'delivery_unknown', 'budget_run_limit', 'agent_silent', 'no_new_draft', 'model_failure',
    'webhook_failure', 'interrupted', 'suppressed', 'workflow_failed', 'workflow_inactive', 'workflow_missing',
    'workflow_rate_limited', 'restored', 'not_delivered', 'escalated', 'reply_overtaken', 'pending_approval'
);
CREATE INDEX backlogs ON inbound_emails (reason, inbox_id, created_at, id) WHERE reason IN (
    'model_down', 'webhook_down', 'delivery_delayed', 'budget', 'insufficient_credit', 'reply_limit', 'sender_cap',
    'paused'
);

ALTER TABLE inbox_tallies
    ADD polled bigint NOT NULL DEFAULT 0,
    ADD unproved bigint NOT NULL DEFAULT 0,
    ADD unproved_bytes bigint NOT NULL DEFAULT 0,
    ADD trusted bigint NOT NULL DEFAULT 0,
    ADD trusted_bytes bigint NOT NULL DEFAULT 0;

-- These three are written into the statements that call them, and so cost no call.
CREATE FUNCTION needs_a_person(status text, reason text) RETURNS boolean LANGUAGE sql IMMUTABLE
RETURN status <> 'discarded' AND reason IN (
    'delivery_failed', 'delivery_unknown', 'budget_run_limit', 'agent_silent', 'no_new_draft', 'model_failure',
    'webhook_failure', 'interrupted', 'suppressed', 'workflow_failed', 'workflow_inactive', 'workflow_missing',
    'workflow_rate_limited', 'restored', 'not_delivered', 'escalated', 'reply_overtaken', 'pending_approval'
);
CREATE FUNCTION is_held_unproved(status text, authenticated boolean) RETURNS boolean LANGUAGE sql IMMUTABLE
RETURN status IN ('quarantined', 'failed') AND NOT authenticated;
CREATE FUNCTION is_held_trusted(status text, authenticated boolean, reason text) RETURNS boolean LANGUAGE sql IMMUTABLE
RETURN status = 'quarantined' AND authenticated AND reason IN ('paused', 'insufficient_credit', 'restored');

UPDATE inbox_tallies t SET (needs_owner, polled, unproved, unproved_bytes, trusted, trusted_bytes) = (
    SELECT
        count(*) FILTER (WHERE needs_a_person(status, reason)),
        count(*) FILTER (WHERE reason = 'budget'),
        count(*) FILTER (WHERE is_held_unproved(status, authenticated)),
        coalesce(sum(size) FILTER (WHERE is_held_unproved(status, authenticated)), 0),
        count(*) FILTER (WHERE is_held_trusted(status, authenticated, reason)),
        coalesce(sum(size) FILTER (WHERE is_held_trusted(status, authenticated, reason)), 0)
    FROM inbound_emails WHERE inbox_id = t.inbox_id
);

-- Adds the statement's rows to the tallies, or with -1 takes them away.
CREATE OR REPLACE FUNCTION tally_mail() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    sign integer := TG_ARGV[0];
BEGIN
    INSERT INTO inbox_tallies AS t
    SELECT
        inbox_id,
        owner_id,
        sign * count(*) FILTER (WHERE status = 'dispatched'),
        sign * count(*) FILTER (WHERE status = 'dispatched' AND read_at IS NULL),
        sign * count(*) FILTER (WHERE reason = 'queued'),
        sign * count(*) FILTER (WHERE needs_a_person(status, reason)),
        sign * count(*) FILTER (WHERE answered),
        sign * count(*) FILTER (WHERE status IN ('quarantined', 'failed')),
        sign * coalesce(sum(size) FILTER (WHERE status IN ('quarantined', 'failed')), 0),
        coalesce(max(dispatch_seq), 0),
        sign * count(*) FILTER (WHERE reason IN ('budget', 'model_down')),
        sign * count(*) FILTER (WHERE is_held_unproved(status, authenticated)),
        sign * coalesce(sum(size) FILTER (WHERE is_held_unproved(status, authenticated)), 0),
        sign * count(*) FILTER (WHERE is_held_trusted(status, authenticated, reason)),
        sign * coalesce(sum(size) FILTER (WHERE is_held_trusted(status, authenticated, reason)), 0)
    FROM changed
    GROUP BY inbox_id, owner_id
    -- The inbox itself may be what is being deleted.
    HAVING (SELECT true FROM agent_email_inboxes WHERE id = inbox_id)
    ON CONFLICT (inbox_id) DO UPDATE SET
        dispatched = t.dispatched + excluded.dispatched,
        unread = t.unread + excluded.unread,
        queued = t.queued + excluded.queued,
        needs_owner = t.needs_owner + excluded.needs_owner,
        answered = t.answered + excluded.answered,
        held = t.held + excluded.held,
        held_bytes = t.held_bytes + excluded.held_bytes,
        polled = t.polled + excluded.polled,
        unproved = t.unproved + excluded.unproved,
        unproved_bytes = t.unproved_bytes + excluded.unproved_bytes,
        trusted = t.trusted + excluded.trusted,
        trusted_bytes = t.trusted_bytes + excluded.trusted_bytes,
        last_dispatch = greatest(t.last_dispatch, excluded.last_dispatch);
    RETURN NULL;
END $$;
