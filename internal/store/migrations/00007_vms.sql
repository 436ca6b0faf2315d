-- +goose Up

ALTER TABLE events ADD COLUMN vm TEXT NOT NULL DEFAULT '';
CREATE INDEX events_by_vm ON events (vm, seq) WHERE vm <> '';

CREATE TABLE vms (
    id       TEXT PRIMARY KEY,
    record   TEXT   NOT NULL,
    ended_at BIGINT NOT NULL -- when it was deleted, and no node had anything left of it
);

CREATE TABLE images (
    id     TEXT PRIMARY KEY,
    record TEXT NOT NULL
);

CREATE TABLE volumes (
    id     TEXT PRIMARY KEY,
    record TEXT NOT NULL
);

-- The files that the server has been sent. It removes no other, so one that a restored database does not know is safe.
CREATE TABLE blobs (
    sum     TEXT   NOT NULL,
    sent_by TEXT   NOT NULL, -- a user, or '' for an agent
    sent_at BIGINT NOT NULL,
    PRIMARY KEY (sum, sent_by)
);
