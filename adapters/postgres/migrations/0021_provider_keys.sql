-- Earlier mail from a provider has this digest as its delivery key, where it is still looked for.
ALTER TABLE inbound_emails ADD provider_key uuid;
CREATE INDEX ON inbound_emails (provider_key) WHERE provider_key IS NOT NULL;

ALTER TABLE messages ADD refused_for text;
