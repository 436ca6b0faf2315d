-- +goose Up

ALTER TABLE runs ADD COLUMN whole BIGINT NOT NULL DEFAULT 0;
ALTER TABLE runs ADD COLUMN operation TEXT NOT NULL DEFAULT '';
ALTER TABLE runs ADD COLUMN step TEXT NOT NULL DEFAULT '';
ALTER TABLE runs ADD COLUMN targets TEXT NOT NULL DEFAULT 'null';
ALTER TABLE runs ADD COLUMN unsettled BIGINT NOT NULL DEFAULT 0;
ALTER TABLE runs ADD COLUMN archive TEXT NOT NULL DEFAULT '';
CREATE INDEX runs_unsettled ON runs (agent) WHERE unsettled = 1;
CREATE INDEX runs_by_archive ON runs (archive) WHERE archive <> '';

ALTER TABLE jobs ADD COLUMN stint TEXT NOT NULL DEFAULT 'null';

CREATE TABLE operations (
    id       TEXT PRIMARY KEY,
    journal  TEXT   NOT NULL,
    ended_at BIGINT NOT NULL
);
CREATE INDEX operations_by_end ON operations (ended_at);

CREATE TABLE leases (
    id       TEXT PRIMARY KEY,
    seq      BIGINT NOT NULL UNIQUE,
    owner    TEXT   NOT NULL REFERENCES users (name),
    lease    TEXT   NOT NULL,
    ended_at BIGINT NOT NULL
);
CREATE INDEX leases_by_end ON leases (ended_at);

-- The key makes the database itself refuse a node with two owners.
CREATE TABLE leased_nodes (
    node  TEXT PRIMARY KEY REFERENCES nodes (name),
    lease TEXT NOT NULL REFERENCES leases (id)
);
