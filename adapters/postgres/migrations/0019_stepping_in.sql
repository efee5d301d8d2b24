-- Whoever has a thread that is taken over is its assignee, so the session names nobody.
ALTER TABLE agent_email_thread_sessions ADD taken_over boolean NOT NULL DEFAULT false;
UPDATE agent_email_thread_sessions SET taken_over = true WHERE taken_over_by IS NOT NULL;
ALTER TABLE agent_email_thread_sessions DROP taken_over_by;

-- For the bounce of a person's answer.
CREATE INDEX ON replies (header_id) WHERE written_by IS NOT NULL;

ALTER TABLE inbound_emails ADD cited_thread_key uuid;
CREATE INDEX ON inbound_emails (cited_thread_key) WHERE cited_thread_key IS NOT NULL;

-- Only the command line gives a token to a member who has never signed in.
ALTER TABLE members ADD needs_sign_in boolean NOT NULL DEFAULT false;
UPDATE members m SET needs_sign_in = true
WHERE joined_at IS NULL AND NOT EXISTS (SELECT FROM credentials WHERE member_id = m.id AND kind = 'member');

DROP INDEX replies_inbox_id_created_at_state_attempts_withdrawn_idx;
CREATE INDEX ON replies (inbox_id, created_at) INCLUDE (state, attempts, withdrawn)
WHERE hold IS NOT NULL AND NOT hands_over;

ALTER TABLE alert_recipients ADD told_causes json NOT NULL DEFAULT '[]';
