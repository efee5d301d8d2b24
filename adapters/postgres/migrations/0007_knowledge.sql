CREATE TABLE knowledge_libraries (
    inbox_id uuid PRIMARY KEY REFERENCES agent_email_inboxes ON DELETE CASCADE,
    owner_id uuid NOT NULL,
    revision bigint NOT NULL,
    articles integer NOT NULL,
    length bigint NOT NULL,
    indexed_with text NOT NULL,
    indexing_until timestamptz
);

CREATE TABLE knowledge_sites (
    id uuid PRIMARY KEY,
    inbox_id uuid NOT NULL REFERENCES agent_email_inboxes ON DELETE CASCADE,
    owner_id uuid NOT NULL,
    created_at timestamptz NOT NULL,
    url text NOT NULL,
    state text NOT NULL,
    due_at timestamptz NOT NULL,
    pages_found integer NOT NULL,
    pages_read integer NOT NULL,
    read_at timestamptz,
    detail text,
    left_out json NOT NULL
);
CREATE INDEX ON knowledge_sites (inbox_id);
CREATE INDEX ON knowledge_sites (due_at);

CREATE TABLE knowledge_articles (
    id uuid PRIMARY KEY,
    inbox_id uuid NOT NULL REFERENCES agent_email_inboxes ON DELETE CASCADE,
    created_at timestamptz NOT NULL,
    updated_at timestamptz NOT NULL,
    origin text NOT NULL,
    source text,
    site_id uuid,
    identity uuid NOT NULL,
    source_digest uuid NOT NULL,
    title text NOT NULL,
    text text NOT NULL,
    length integer NOT NULL,
    revision bigint NOT NULL,
    indexed_with text NOT NULL,
    file_id uuid,
    title_key uuid,
    UNIQUE (inbox_id, identity)
);
CREATE INDEX ON knowledge_articles (inbox_id, created_at, id);
CREATE INDEX ON knowledge_articles (inbox_id, revision, id);
CREATE INDEX ON knowledge_articles (inbox_id, title_key);
CREATE INDEX ON knowledge_articles (file_id) WHERE file_id IS NOT NULL;
CREATE INDEX ON knowledge_articles (site_id) WHERE site_id IS NOT NULL;

CREATE TABLE knowledge_embeddings (
    article_id uuid PRIMARY KEY REFERENCES knowledge_articles ON DELETE CASCADE,
    model text NOT NULL,
    vectors text NOT NULL
);

CREATE TABLE knowledge_citations (
    id uuid PRIMARY KEY,
    mail_id uuid NOT NULL REFERENCES inbound_emails ON DELETE CASCADE,
    run_id uuid,
    created_at timestamptz NOT NULL,
    rank integer NOT NULL,
    article_id uuid NOT NULL,
    title text NOT NULL
);
CREATE INDEX ON knowledge_citations (mail_id);
CREATE INDEX ON knowledge_citations (run_id) WHERE run_id IS NOT NULL;

CREATE TABLE knowledge_gaps (
    id uuid PRIMARY KEY REFERENCES inbound_emails ON DELETE CASCADE,
    inbox_id uuid NOT NULL,
    created_at timestamptz NOT NULL,
    question text NOT NULL,
    vector text,
    revision bigint NOT NULL,
    dismissed boolean NOT NULL,
    covered boolean NOT NULL,
    escalated_at timestamptz
);
CREATE INDEX ON knowledge_gaps (inbox_id, created_at, id) WHERE NOT dismissed;
