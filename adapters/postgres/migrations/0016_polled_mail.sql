-- The end of every run asks whether its owner has such mail.
CREATE INDEX ON inbound_emails (owner_id) WHERE reason IN ('budget', 'model_down');
