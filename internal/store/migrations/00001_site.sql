-- One text serves SQLite and PostgreSQL. Times are microseconds since 1970, with
-- 0 for none; truth is 0 or 1; BYTEA holds bytes in both.

-- +goose Up

-- One row, which every commit updates, and only while its term still stands.
CREATE TABLE site (
    single      BIGINT PRIMARY KEY CHECK (single = 1),
    id          TEXT   NOT NULL,
    epoch       TEXT   NOT NULL,
    term        BIGINT NOT NULL,
    last_commit BIGINT NOT NULL,
    last_event  BIGINT NOT NULL
);

-- Every start of a server. A copy of the database that is started takes the same
-- numbers again, so a term has a random id too.
CREATE TABLE terms (
    id           TEXT PRIMARY KEY,
    epoch        TEXT   NOT NULL,
    term         BIGINT NOT NULL,
    after_commit BIGINT NOT NULL,
    UNIQUE (epoch, term)
);

CREATE TABLE settings (
    name  TEXT PRIMARY KEY,
    value BYTEA NOT NULL
);

CREATE TABLE users (
    name       TEXT PRIMARY KEY,
    created_at BIGINT NOT NULL
);

CREATE TABLE tokens (
    id         TEXT PRIMARY KEY,
    hash       TEXT   NOT NULL UNIQUE,
    name       TEXT   NOT NULL, -- its user; for a join token, only a label
    role       TEXT   NOT NULL,
    created_at BIGINT NOT NULL,
    expires_at BIGINT NOT NULL
);

-- The replies to writes that carried an idempotency key.
CREATE TABLE replies (
    user_name  TEXT   NOT NULL,
    key_hash   TEXT   NOT NULL,
    request    TEXT   NOT NULL,
    reply      BYTEA  NOT NULL,
    created_at BIGINT NOT NULL,
    PRIMARY KEY (user_name, key_hash)
);
CREATE INDEX replies_by_age ON replies (created_at);

CREATE TABLE queues (
    name TEXT PRIMARY KEY
);
INSERT INTO queues (name) VALUES ('default');

CREATE TABLE agents (
    id       TEXT PRIMARY KEY,
    name     TEXT NOT NULL UNIQUE,
    key_hash TEXT NOT NULL,
    boot     TEXT NOT NULL
);

CREATE TABLE nodes (
    name           TEXT PRIMARY KEY,
    agent          TEXT REFERENCES agents (id),
    resource_class TEXT,
    facts          TEXT   NOT NULL,
    joined_at      BIGINT NOT NULL
);

CREATE TABLE holds (
    id        TEXT PRIMARY KEY,
    node      TEXT   NOT NULL REFERENCES nodes (name) ON DELETE CASCADE,
    owner     TEXT   NOT NULL,
    placed_by TEXT   NOT NULL,
    reason    TEXT   NOT NULL,
    placed_at BIGINT NOT NULL
);

-- History outlives nodes and agents, so a run names them without a foreign key.
CREATE TABLE runs (
    id          TEXT PRIMARY KEY,
    kind        TEXT   NOT NULL,
    work        TEXT   NOT NULL,
    task        BIGINT NOT NULL,
    attempt     BIGINT NOT NULL,
    cpu         BIGINT NOT NULL,
    memory      BIGINT NOT NULL,
    agent       TEXT   NOT NULL,
    node        TEXT   NOT NULL,
    keeper      TEXT   NOT NULL,
    epoch       TEXT   NOT NULL,
    term        BIGINT NOT NULL,
    state       TEXT   NOT NULL,
    stopping    BIGINT NOT NULL DEFAULT 0,
    reported    BIGINT NOT NULL DEFAULT 0, -- its node has told how it ended
    assigned_at BIGINT NOT NULL,
    started_at  BIGINT NOT NULL DEFAULT 0,
    ended_at    BIGINT NOT NULL DEFAULT 0,
    exit_code   BIGINT,
    signal      TEXT   NOT NULL DEFAULT '',
    message     TEXT   NOT NULL DEFAULT '',
    category    TEXT   NOT NULL DEFAULT '',
    subcategory TEXT   NOT NULL DEFAULT '',
    hint        TEXT   NOT NULL DEFAULT '',
    action      TEXT   NOT NULL DEFAULT '',
    blame       TEXT   NOT NULL DEFAULT '',
    rule        TEXT   NOT NULL DEFAULT '',
    scratch     TEXT   NOT NULL DEFAULT '',
    output_size BIGINT NOT NULL DEFAULT 0,
    UNIQUE (work, task, attempt)
);
CREATE INDEX runs_open ON runs (agent) WHERE state = 'running';

CREATE TABLE evidence (
    run    TEXT PRIMARY KEY REFERENCES runs (id) ON DELETE CASCADE,
    status TEXT  NOT NULL,
    output BYTEA NOT NULL
);

CREATE TABLE events (
    seq         BIGINT PRIMARY KEY,
    epoch       TEXT   NOT NULL,
    term        BIGINT NOT NULL,
    commit_no   BIGINT NOT NULL,
    at          BIGINT NOT NULL,
    kind        TEXT   NOT NULL,
    actor       TEXT   NOT NULL,
    work        TEXT   NOT NULL,
    run         TEXT   NOT NULL,
    node        TEXT   NOT NULL,
    message     TEXT   NOT NULL,
    category    TEXT   NOT NULL,
    subcategory TEXT   NOT NULL
);
CREATE INDEX events_by_work ON events (work, seq) WHERE work <> '';
CREATE INDEX events_by_node ON events (node, seq) WHERE node <> '';

-- A job has no row for each task: tasks are begun in order, so a count says which wait.
CREATE TABLE jobs (
    id           TEXT PRIMARY KEY,
    seq          BIGINT NOT NULL UNIQUE,
    name         TEXT   NOT NULL,
    user_name    TEXT   NOT NULL REFERENCES users (name),
    queue        TEXT   NOT NULL REFERENCES queues (name),
    state        TEXT   NOT NULL,
    cancelling   BIGINT NOT NULL DEFAULT 0,
    total        BIGINT NOT NULL,
    begun        BIGINT NOT NULL DEFAULT 0,
    succeeded    BIGINT NOT NULL DEFAULT 0,
    failed       BIGINT NOT NULL DEFAULT 0,
    cancelled    BIGINT NOT NULL DEFAULT 0,
    category     TEXT   NOT NULL DEFAULT '',
    subcategory  TEXT   NOT NULL DEFAULT '',
    message      TEXT   NOT NULL DEFAULT '',
    submitted_at BIGINT NOT NULL,
    started_at   BIGINT NOT NULL DEFAULT 0,
    ended_at     BIGINT NOT NULL DEFAULT 0
);
CREATE INDEX jobs_by_end ON jobs (ended_at);
CREATE INDEX jobs_by_name ON jobs (name, seq) WHERE name <> '';

-- Kept apart, so that counting a task does not rewrite a large environment.
CREATE TABLE job_specs (
    job  TEXT PRIMARY KEY REFERENCES jobs (id) ON DELETE CASCADE,
    spec TEXT NOT NULL
);
