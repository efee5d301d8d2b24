-- Replies are formatted and signed. Older ones have no body of their own, and stay the plain text that they were.

ALTER TABLE agent_email_inboxes ADD signature text NOT NULL DEFAULT '', ADD time_zone text NOT NULL DEFAULT 'UTC';
ALTER TABLE replies ADD body json, ADD hands_over boolean NOT NULL DEFAULT false;
