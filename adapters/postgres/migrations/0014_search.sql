-- The index starts empty and is filled in the background, so that the upgrade waits for no mail to be read.
DROP TABLE mail_search;
DROP FUNCTION index_again, index_new_text CASCADE;

CREATE TABLE mail_search (
    id uuid PRIMARY KEY REFERENCES inbound_emails ON DELETE CASCADE,
    inbox_id uuid NOT NULL,
    created_at timestamptz NOT NULL,
    sender_key bigint NOT NULL,
    landmark boolean NOT NULL,
    sender text NOT NULL,
    words tsvector NOT NULL
) WITH (toast_tuple_target = 8160);
CREATE INDEX mail_search_words ON mail_search USING gin (words);
CREATE INDEX ON mail_search (sender_key, created_at);
CREATE INDEX ON mail_search (inbox_id, created_at) WHERE landmark;
-- No plan depends on which words are common, and finding that out is most of the work of an ANALYZE.
ALTER TABLE mail_search ALTER words SET STATISTICS 0;

-- Each of an inbox's senders once, however often they write.
CREATE TABLE mail_senders (
    key bigint PRIMARY KEY,
    inbox_id uuid NOT NULL,
    sender text NOT NULL
);

-- Every character and pair of characters, for what has no trigram.
CREATE FUNCTION short_parts(whole text) RETURNS text[] LANGUAGE sql IMMUTABLE STRICT
RETURN ARRAY(
    SELECT substr(whole, start, size) FROM generate_series(1, length(whole)) start, generate_series(1, 2) size
);

CREATE INDEX mail_senders_trigrams ON mail_senders USING gin (sender gin_trgm_ops);
CREATE INDEX mail_senders_short_parts ON mail_senders USING gin (short_parts(sender));

-- The indexer holds this lock for each batch.
CREATE FUNCTION indexing_lock() RETURNS bigint LANGUAGE sql IMMUTABLE RETURN x'696e646578696e67'::bigint;

-- A sender goes with their last mail. The lock keeps the indexer from adding another unseen.
CREATE FUNCTION sender_left() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_advisory_xact_lock_shared(indexing_lock());
    DELETE FROM mail_senders
    WHERE key = OLD.sender_key AND NOT EXISTS (SELECT FROM mail_search WHERE sender_key = key OFFSET 0);
    RETURN NULL;
END $$;

CREATE TRIGGER sender_deleted AFTER DELETE ON mail_search FOR EACH ROW EXECUTE FUNCTION sender_left();
CREATE TRIGGER sender_changed AFTER UPDATE ON mail_search
    FOR EACH ROW WHEN (OLD.sender_key <> NEW.sender_key) EXECUTE FUNCTION sender_left();

CREATE FUNCTION index_again() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    CASE TG_TABLE_NAME
        WHEN 'inbound_emails' THEN INSERT INTO unindexed_mails (mail_id) VALUES (NEW.id);
        WHEN 'mail_contents' THEN INSERT INTO unindexed_mails (mail_id) VALUES (NEW.mail_id);
        WHEN 'replies' THEN INSERT INTO unindexed_mails (mail_id) VALUES (NEW.inbound_id);
    END CASE;
    RETURN NULL;
END $$;

CREATE TRIGGER index_again AFTER UPDATE ON inbound_emails FOR EACH ROW
    WHEN ((OLD.sender, OLD.sender_name, OLD.subject) <> (NEW.sender, NEW.sender_name, NEW.subject))
    EXECUTE FUNCTION index_again();
CREATE TRIGGER index_again AFTER UPDATE ON mail_contents FOR EACH ROW
    WHEN ((OLD.text, OLD.attachments::text) <> (NEW.text, NEW.attachments::text))
    EXECUTE FUNCTION index_again();
CREATE TRIGGER index_reply AFTER INSERT ON replies FOR EACH ROW EXECUTE FUNCTION index_again();
CREATE TRIGGER index_again AFTER UPDATE ON replies FOR EACH ROW
    WHEN (OLD.text <> NEW.text OR (OLD.state IN ('rejected', 'superseded')) <> (NEW.state IN ('rejected', 'superseded')))
    EXECUTE FUNCTION index_again();

-- Sent is in the order of its replies.
CREATE INDEX ON replies (inbox_id, sent_at, id) WHERE state = 'sent';

-- Stored mail goes newest first, and behind all mail that is yet to come.
DELETE FROM unindexed_mails;
INSERT INTO unindexed_mails (position, mail_id) OVERRIDING SYSTEM VALUE
SELECT (1::bigint << 62) + row_number() OVER (ORDER BY created_at DESC), id FROM inbound_emails;
