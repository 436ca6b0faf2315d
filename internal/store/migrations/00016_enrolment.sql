-- +goose Up

ALTER TABLE nodes ADD COLUMN enrolment TEXT NOT NULL DEFAULT '{}';

CREATE TABLE chassis (
    uuid    TEXT PRIMARY KEY,
    chassis TEXT NOT NULL
);

-- An allocation that got a node is a lease. These got none, and are kept for their callers to read.
CREATE TABLE failed_allocations (
    uuid       TEXT PRIMARY KEY,
    allocation TEXT   NOT NULL,
    created_at BIGINT NOT NULL
);
