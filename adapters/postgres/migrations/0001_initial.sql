-- A table has one column for each field of its record, under the same name.

CREATE EXTENSION IF NOT EXISTS pg_trgm;

CREATE TABLE owners (
    id uuid PRIMARY KEY,
    email text NOT NULL UNIQUE,
    created_at timestamptz NOT NULL,
    is_operator boolean NOT NULL,
    paid_points bigint NOT NULL CHECK (paid_points >= 0),
    free_points bigint NOT NULL CHECK (free_points >= 0),
    password_hash text
);

CREATE TABLE settings (
    name text PRIMARY KEY,
    value bigint NOT NULL
);

CREATE TABLE memos (
    key text PRIMARY KEY,
    value text NOT NULL,
    expires_at timestamptz
);
CREATE INDEX ON memos (expires_at);

CREATE TABLE audit_entries (
    id uuid PRIMARY KEY,
    owner_id uuid NOT NULL REFERENCES owners ON DELETE CASCADE,
    created_at timestamptz NOT NULL,
    actor text NOT NULL,
    action text NOT NULL,
    subject_id uuid,
    detail text NOT NULL
);
CREATE INDEX ON audit_entries (owner_id, created_at, id);

CREATE TABLE agents (
    id uuid PRIMARY KEY,
    owner_id uuid NOT NULL REFERENCES owners ON DELETE CASCADE,
    name text NOT NULL,
    runtime text NOT NULL,
    created_at timestamptz NOT NULL,
    webhook_url text,
    webhook_secret text
);
CREATE INDEX ON agents (owner_id, created_at, id);

CREATE TABLE action_calls (
    id uuid PRIMARY KEY,
    agent_id uuid NOT NULL REFERENCES agents ON DELETE CASCADE,
    created_at timestamptz NOT NULL,
    arguments_digest uuid NOT NULL,
    listed_ids json
);
CREATE INDEX ON action_calls (agent_id);
CREATE INDEX ON action_calls (created_at);

CREATE TABLE workflows (
    id uuid PRIMARY KEY,
    owner_id uuid NOT NULL REFERENCES owners ON DELETE CASCADE,
    created_at timestamptz NOT NULL,
    name text NOT NULL,
    active boolean NOT NULL,
    triggers json NOT NULL,
    steps json NOT NULL,
    secret text NOT NULL
);
CREATE INDEX ON workflows (owner_id, created_at, id);

CREATE TABLE conversations (
    id uuid PRIMARY KEY,
    owner_id uuid NOT NULL,
    agent_id uuid NOT NULL REFERENCES agents ON DELETE CASCADE,
    subtype text NOT NULL,
    created_at timestamptz NOT NULL,
    hidden boolean NOT NULL,
    read_at timestamptz NOT NULL,
    title text NOT NULL,
    CHECK (hidden = (subtype <> 'standard'))
);
CREATE INDEX ON conversations (agent_id);
CREATE INDEX ON conversations (owner_id, created_at, id) WHERE subtype = 'standard';

CREATE TABLE messages (
    id uuid PRIMARY KEY,
    owner_id uuid NOT NULL,
    conversation_id uuid NOT NULL REFERENCES conversations ON DELETE CASCADE,
    created_at timestamptz NOT NULL,
    origin text NOT NULL,
    text text NOT NULL,
    inbound_id uuid,
    reply_id uuid,
    run_id uuid,
    client_message_id text,
    reason text,
    detail text
);
CREATE INDEX ON messages (conversation_id, created_at, id);
CREATE INDEX ON messages (owner_id, created_at, id) WHERE origin <> 'inbound_email';
CREATE INDEX ON messages (owner_id, reason, created_at, id) WHERE reason IS NOT NULL;

CREATE TABLE agent_runs (
    id uuid PRIMARY KEY,
    owner_id uuid NOT NULL,
    agent_id uuid NOT NULL,
    conversation_id uuid NOT NULL REFERENCES conversations ON DELETE CASCADE,
    surface text NOT NULL,
    created_at timestamptz NOT NULL,
    state text NOT NULL,
    inbound_id uuid,
    message_id uuid,
    system text NOT NULL,
    context text NOT NULL,
    capped_sender uuid,
    capped_domain uuid,
    turns json NOT NULL,
    deliveries integer NOT NULL,
    delivered boolean NOT NULL,
    lease_until timestamptz,
    ended_at timestamptz,
    detail text
);
CREATE INDEX ON agent_runs (conversation_id, created_at, id);
-- One generation at a time in a conversation.
CREATE UNIQUE INDEX ON agent_runs (conversation_id) WHERE state IN ('queued', 'suspended', 'running', 'resumed');
CREATE INDEX ON agent_runs (owner_id) WHERE state IN ('queued', 'suspended', 'running', 'resumed');
CREATE INDEX ON agent_runs (owner_id, ended_at, id) WHERE ended_at IS NOT NULL;
CREATE INDEX ON agent_runs (capped_sender, created_at, id) WHERE capped_sender IS NOT NULL;
CREATE INDEX ON agent_runs (capped_domain, created_at, id) WHERE capped_domain IS NOT NULL;

CREATE TABLE credentials (
    id uuid PRIMARY KEY,
    owner_id uuid NOT NULL REFERENCES owners ON DELETE CASCADE,
    kind text NOT NULL,
    token_hash text NOT NULL UNIQUE,
    created_at timestamptz NOT NULL,
    name text NOT NULL,
    agent_id uuid REFERENCES agents ON DELETE CASCADE,
    run_id uuid REFERENCES agent_runs ON DELETE CASCADE,
    expires_at timestamptz
);
CREATE INDEX ON credentials (owner_id);
CREATE INDEX ON credentials (agent_id);
CREATE INDEX ON credentials (run_id);
CREATE INDEX ON credentials (expires_at);

CREATE TABLE agent_email_inboxes (
    id uuid PRIMARY KEY,
    owner_id uuid NOT NULL,
    agent_id uuid NOT NULL UNIQUE REFERENCES agents ON DELETE CASCADE,
    slug text NOT NULL UNIQUE,
    created_at timestamptz NOT NULL,
    is_custom boolean NOT NULL,
    paused boolean NOT NULL,
    allowlist json NOT NULL,
    instructions text NOT NULL,
    reply_policy text NOT NULL,
    delivery_mode text NOT NULL,
    workflow_id uuid REFERENCES workflows ON DELETE SET NULL,
    conversation_id uuid
);
CREATE INDEX ON agent_email_inboxes (owner_id);
CREATE INDEX ON agent_email_inboxes (workflow_id);

CREATE TABLE inbox_aliases (
    address text PRIMARY KEY,
    inbox_id uuid NOT NULL REFERENCES agent_email_inboxes ON DELETE CASCADE,
    created_at timestamptz NOT NULL
);
CREATE INDEX ON inbox_aliases (inbox_id);

CREATE TABLE retired_addresses (
    slug text PRIMARY KEY,
    inbox_id uuid NOT NULL REFERENCES agent_email_inboxes ON DELETE CASCADE,
    is_custom boolean NOT NULL,
    retired_at timestamptz NOT NULL
);
CREATE INDEX ON retired_addresses (inbox_id);

CREATE TABLE address_rights (
    id uuid PRIMARY KEY,
    inbox_id uuid NOT NULL REFERENCES agent_email_inboxes ON DELETE CASCADE
);
CREATE INDEX ON address_rights (inbox_id);

CREATE TABLE lookup_tools (
    id uuid PRIMARY KEY,
    inbox_id uuid NOT NULL REFERENCES agent_email_inboxes ON DELETE CASCADE,
    created_at timestamptz NOT NULL,
    name text NOT NULL,
    description text NOT NULL,
    url text NOT NULL,
    secret text NOT NULL,
    UNIQUE (inbox_id, name)
);

CREATE TABLE agent_email_thread_sessions (
    thread_key uuid PRIMARY KEY REFERENCES conversations ON DELETE CASCADE,
    inbox_id uuid NOT NULL REFERENCES agent_email_inboxes ON DELETE CASCADE,
    created_at timestamptz NOT NULL,
    has_private_notes boolean NOT NULL,
    escalated_mail_id uuid,
    escalation_reason text
);
CREATE INDEX ON agent_email_thread_sessions (inbox_id);

CREATE TABLE thread_links (
    id uuid PRIMARY KEY,
    inbox_id uuid NOT NULL REFERENCES agent_email_inboxes ON DELETE CASCADE,
    thread_key uuid NOT NULL
);
CREATE INDEX ON thread_links (inbox_id, thread_key);

CREATE TABLE inbound_emails (
    id uuid PRIMARY KEY,
    owner_id uuid NOT NULL,
    inbox_id uuid NOT NULL REFERENCES agent_email_inboxes ON DELETE CASCADE,
    thread_key uuid NOT NULL,
    -- A digest that includes the inbox.
    delivery_key uuid NOT NULL UNIQUE,
    created_at timestamptz NOT NULL,
    status text NOT NULL,
    reason text,
    sender text NOT NULL,
    sender_as_written text NOT NULL,
    sender_name text NOT NULL,
    recipient text NOT NULL,
    subject text NOT NULL,
    preview text NOT NULL,
    header_id text,
    size bigint NOT NULL,
    attachment_count integer NOT NULL,
    automatic text,
    authenticated boolean NOT NULL,
    reason_detail text,
    matched_pattern text,
    dispatch_seq bigint,
    message_id uuid,
    runtime_message_id uuid,
    read_at timestamptz,
    answered boolean NOT NULL
);
CREATE INDEX ON inbound_emails (inbox_id, created_at, id);
CREATE INDEX ON inbound_emails (thread_key, created_at, id);
CREATE INDEX ON inbound_emails (inbox_id, dispatch_seq) WHERE dispatch_seq IS NOT NULL;
-- In a mailbox that is looked after, these two hold only the newest few.
CREATE INDEX ON inbound_emails (inbox_id, created_at, id) WHERE read_at IS NULL;
CREATE INDEX ON inbound_emails (inbox_id, dispatch_seq) WHERE reason IN (
    'queued', 'running', 'awaiting_agent', 'budget', 'sender_cap', 'agent_silent', 'model_failure',
    'webhook_failure', 'interrupted', 'reply_limit'
);
-- Ordinary new mail enters none of these.
CREATE INDEX ON inbound_emails (inbox_id, created_at, id) WHERE read_at IS NOT NULL;
CREATE INDEX ON inbound_emails (inbox_id, created_at, id) WHERE status <> 'dispatched';
CREATE INDEX ON inbound_emails (inbox_id, created_at, id) WHERE answered;
CREATE INDEX ON inbound_emails (inbox_id, created_at, id) WHERE attachment_count <> 0;
CREATE INDEX ON inbound_emails (inbox_id, created_at, id)
    WHERE reason IN ('pending_approval', 'escalated', 'delivery_unknown');
CREATE INDEX ON inbound_emails (owner_id, created_at, id) WHERE reason IN ('budget', 'paused');

-- The raised target keeps rows of ordinary size in one piece, uncompressed.
CREATE TABLE mail_contents (
    mail_id uuid PRIMARY KEY REFERENCES inbound_emails ON DELETE CASCADE,
    text text NOT NULL,
    source text NOT NULL,
    envelope_recipient text NOT NULL,
    authentication json NOT NULL,
    authors json NOT NULL,
    "to" json NOT NULL,
    cc json NOT NULL,
    reply_to json NOT NULL,
    on_behalf json,
    reference_ids json NOT NULL,
    sent_at timestamptz,
    has_html boolean NOT NULL,
    attachments json NOT NULL
) WITH (toast_tuple_target = 8160);

CREATE TABLE raw_mails (
    mail_id uuid PRIMARY KEY REFERENCES inbound_emails ON DELETE CASCADE,
    raw bytea NOT NULL
) WITH (toast_tuple_target = 8160);
-- Large mail is mostly Base64 of compressed files, which would cost time and save little.
ALTER TABLE raw_mails ALTER raw SET STORAGE EXTERNAL;

CREATE TABLE inbox_tallies (
    inbox_id uuid PRIMARY KEY REFERENCES agent_email_inboxes ON DELETE CASCADE,
    owner_id uuid NOT NULL,
    dispatched bigint NOT NULL,
    unread bigint NOT NULL,
    queued bigint NOT NULL,
    needs_owner bigint NOT NULL,
    answered bigint NOT NULL,
    held bigint NOT NULL,
    held_bytes bigint NOT NULL,
    last_dispatch bigint NOT NULL
) WITH (fillfactor = 50);
CREATE INDEX ON inbox_tallies (owner_id);

-- Adds the statement's rows to the tallies, or with -1 takes them away.
CREATE FUNCTION tally_mail() RETURNS trigger LANGUAGE plpgsql AS $$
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
        sign * count(*) FILTER (WHERE reason IN ('pending_approval', 'escalated', 'delivery_unknown')),
        sign * count(*) FILTER (WHERE answered),
        sign * count(*) FILTER (WHERE status IN ('quarantined', 'failed')),
        sign * coalesce(sum(size) FILTER (WHERE status IN ('quarantined', 'failed')), 0),
        coalesce(max(dispatch_seq), 0)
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
        last_dispatch = greatest(t.last_dispatch, excluded.last_dispatch);
    RETURN NULL;
END $$;

CREATE TRIGGER tally_inserted AFTER INSERT ON inbound_emails
    REFERENCING NEW TABLE AS changed EXECUTE FUNCTION tally_mail('1');
CREATE TRIGGER tally_updated_from AFTER UPDATE ON inbound_emails
    REFERENCING OLD TABLE AS changed EXECUTE FUNCTION tally_mail('-1');
CREATE TRIGGER tally_updated_to AFTER UPDATE ON inbound_emails
    REFERENCING NEW TABLE AS changed EXECUTE FUNCTION tally_mail('1');
CREATE TRIGGER tally_deleted AFTER DELETE ON inbound_emails
    REFERENCING OLD TABLE AS changed EXECUTE FUNCTION tally_mail('-1');

-- Indexing follows the commit, so it neither slows intake nor can lose a mail.
CREATE TABLE unindexed_mails (
    position bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    mail_id uuid NOT NULL
);

CREATE FUNCTION queue_for_indexing() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO unindexed_mails (mail_id) SELECT mail_id FROM added;
    RETURN NULL;
END $$;

CREATE TRIGGER queue_for_indexing AFTER INSERT ON mail_contents
    REFERENCING NEW TABLE AS added EXECUTE FUNCTION queue_for_indexing();

CREATE TABLE mail_search (
    id uuid PRIMARY KEY REFERENCES inbound_emails ON DELETE CASCADE,
    inbox_id uuid NOT NULL,
    created_at timestamptz NOT NULL,
    sender text NOT NULL,
    words tsvector NOT NULL
) WITH (toast_tuple_target = 8160);
-- With the sender in it, for queries too short to have a trigram.
CREATE INDEX ON mail_search (inbox_id, created_at, id) INCLUDE (sender);
CREATE INDEX ON mail_search USING gin (words);
CREATE INDEX ON mail_search USING gin (sender gin_trgm_ops);

CREATE TABLE replies (
    id uuid PRIMARY KEY,
    owner_id uuid NOT NULL,
    inbox_id uuid NOT NULL,
    thread_key uuid NOT NULL,
    inbound_id uuid NOT NULL REFERENCES inbound_emails ON DELETE CASCADE,
    fingerprint uuid NOT NULL,
    created_at timestamptz NOT NULL,
    state text NOT NULL,
    sender text NOT NULL,
    sender_name text NOT NULL,
    recipient text NOT NULL,
    subject text NOT NULL,
    text text NOT NULL,
    header_id text NOT NULL,
    thread_id text NOT NULL,
    in_reply_to text,
    reference_ids json NOT NULL,
    hold text,
    stale boolean NOT NULL,
    attempts integer NOT NULL,
    transport text,
    first_attempt_at timestamptz,
    due_at timestamptz,
    sent_at timestamptz,
    outcome_unknown boolean NOT NULL,
    refunded boolean NOT NULL,
    trouble text,
    detail text
);
CREATE INDEX ON replies (inbound_id);
CREATE INDEX ON replies (thread_key, created_at, id);
CREATE INDEX ON replies (owner_id, state, created_at, id);

CREATE TABLE sent_ids (
    value text PRIMARY KEY,
    reply_id uuid NOT NULL REFERENCES replies ON DELETE CASCADE,
    owner_id uuid NOT NULL
);
CREATE INDEX ON sent_ids (reply_id);

CREATE TABLE reply_slots (
    id uuid PRIMARY KEY,
    owner_id uuid NOT NULL REFERENCES owners ON DELETE CASCADE,
    inbox_id uuid NOT NULL,
    recipient_key uuid NOT NULL,
    created_at timestamptz NOT NULL
);
CREATE INDEX ON reply_slots (owner_id, created_at);
CREATE INDEX ON reply_slots (inbox_id, created_at, id);
CREATE INDEX ON reply_slots (recipient_key, created_at, id);

CREATE TABLE suppressions (
    id uuid PRIMARY KEY,
    owner_id uuid NOT NULL REFERENCES owners ON DELETE CASCADE,
    address text NOT NULL,
    trouble text NOT NULL,
    detail text NOT NULL,
    created_at timestamptz NOT NULL
);
CREATE INDEX ON suppressions (owner_id, created_at, id);

CREATE TABLE point_entries (
    id uuid PRIMARY KEY,
    owner_id uuid NOT NULL REFERENCES owners ON DELETE CASCADE,
    created_at timestamptz NOT NULL,
    kind text NOT NULL,
    paid bigint NOT NULL,
    free bigint NOT NULL,
    undoes uuid,
    note text NOT NULL
);
CREATE INDEX ON point_entries (owner_id, created_at, id);

CREATE TABLE budget_tasks (
    id uuid PRIMARY KEY,
    owner_id uuid NOT NULL REFERENCES owners ON DELETE CASCADE,
    admitted_at timestamptz NOT NULL,
    reservation bigint NOT NULL,
    live boolean NOT NULL,
    actual_cost bigint,
    budget_charge bigint,
    budget_charge_reason text,
    CHECK (live = (actual_cost IS NULL AND budget_charge IS NULL))
);
CREATE INDEX ON budget_tasks (owner_id, admitted_at, id);
CREATE INDEX ON budget_tasks (owner_id) WHERE live;

CREATE TABLE model_attempts (
    id uuid PRIMARY KEY,
    task_id uuid NOT NULL REFERENCES budget_tasks ON DELETE CASCADE,
    created_at timestamptz NOT NULL,
    ceiling bigint NOT NULL,
    usage json NOT NULL,
    cost bigint,
    complete boolean NOT NULL,
    failure text
);
CREATE INDEX ON model_attempts (task_id);

CREATE TABLE spending_hours (
    id uuid PRIMARY KEY,
    owner_id uuid NOT NULL REFERENCES owners ON DELETE CASCADE,
    hour timestamptz NOT NULL,
    actual bigint NOT NULL,
    estimated bigint NOT NULL
);
CREATE INDEX ON spending_hours (owner_id, hour);

CREATE TABLE workflow_runs (
    id uuid PRIMARY KEY,
    owner_id uuid NOT NULL,
    workflow_id uuid NOT NULL REFERENCES workflows ON DELETE CASCADE,
    inbound_id uuid NOT NULL REFERENCES inbound_emails ON DELETE CASCADE,
    created_at timestamptz NOT NULL,
    actor_type text NOT NULL,
    idempotency_key text NOT NULL,
    payload json NOT NULL,
    steps json NOT NULL,
    state text NOT NULL,
    results json NOT NULL,
    attempts integer NOT NULL,
    due_at timestamptz,
    UNIQUE (workflow_id, idempotency_key)
);
CREATE INDEX ON workflow_runs (workflow_id, created_at, id);
CREATE INDEX ON workflow_runs (inbound_id);
