-- Members sign in to an owner's account. Credentials without one are the owner's, as all older ones are.

CREATE TABLE members (
    id uuid PRIMARY KEY,
    owner_id uuid NOT NULL REFERENCES owners ON DELETE CASCADE,
    email text NOT NULL,
    role text NOT NULL CHECK (role IN ('reviewer', 'admin')),
    created_at timestamptz NOT NULL,
    joined_at timestamptz,
    password_hash text,
    UNIQUE (owner_id, email)
);
CREATE INDEX ON members (email);

ALTER TABLE credentials ADD member_id uuid REFERENCES members ON DELETE CASCADE, ADD issued_by uuid;
CREATE INDEX ON credentials (member_id) WHERE member_id IS NOT NULL;

-- These hold an address and no reference, so that they still name somebody who was removed.
ALTER TABLE audit_entries ADD person text;
ALTER TABLE replies ADD approved_by text, ADD rejected_by text;
ALTER TABLE messages ADD author text;

CREATE TABLE assignments (
    thread_key uuid PRIMARY KEY,
    inbox_id uuid NOT NULL REFERENCES agent_email_inboxes ON DELETE CASCADE,
    person_id uuid NOT NULL
);
CREATE INDEX ON assignments (inbox_id);
CREATE INDEX ON assignments (person_id);

-- For a sender's other threads.
CREATE INDEX ON inbound_emails (sender, inbox_id, created_at, id);
