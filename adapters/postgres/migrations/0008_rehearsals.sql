CREATE TABLE rehearsals (
    id uuid PRIMARY KEY,
    owner_id uuid NOT NULL,
    inbox_id uuid NOT NULL REFERENCES agent_email_inboxes ON DELETE CASCADE,
    created_at timestamptz NOT NULL,
    repeats uuid
);
CREATE INDEX ON rehearsals (inbox_id, created_at, id);

CREATE TABLE rehearsal_takes (
    id uuid PRIMARY KEY,
    rehearsal_id uuid NOT NULL REFERENCES rehearsals ON DELETE CASCADE,
    place integer NOT NULL,
    inbound_id uuid REFERENCES inbound_emails ON DELETE CASCADE,
    sample json,
    earlier_id uuid,
    started boolean NOT NULL,
    model text,
    sources json NOT NULL,
    draft text,
    escalation text,
    problem text,
    mark text
);
CREATE INDEX ON rehearsal_takes (rehearsal_id, place);
CREATE INDEX ON rehearsal_takes (inbound_id);

-- A take's run holds the text of its mail, so it must go when the mail does.
ALTER TABLE conversations ADD take_id uuid REFERENCES rehearsal_takes ON DELETE CASCADE;
CREATE INDEX ON conversations (take_id) WHERE take_id IS NOT NULL;
