-- +goose Up

ALTER TABLE nodes ADD COLUMN standing TEXT NOT NULL DEFAULT '{}';

ALTER TABLE runs ADD COLUMN cause TEXT NOT NULL DEFAULT '';
ALTER TABLE runs ADD COLUMN blamed_by TEXT NOT NULL DEFAULT '';

ALTER TABLE jobs ADD COLUMN again BIGINT NOT NULL DEFAULT 0;
ALTER TABLE jobs ADD COLUMN retried BIGINT NOT NULL DEFAULT 0;
ALTER TABLE jobs ADD COLUMN failed_opinions BIGINT NOT NULL DEFAULT 0;

-- The tasks that wait for a further attempt.
CREATE TABLE retries (
    job        TEXT   NOT NULL REFERENCES jobs (id),
    task       BIGINT NOT NULL,
    attempt    BIGINT NOT NULL,
    plan       TEXT   NOT NULL,
    not_before BIGINT NOT NULL,
    PRIMARY KEY (job, task)
);

-- The blame ledger is at most one snapshot, and what each commit has added since.
CREATE TABLE ledger_snapshot (
    snapshot TEXT NOT NULL
);

CREATE TABLE ledger_journal (
    commit_no BIGINT PRIMARY KEY,
    notes     TEXT NOT NULL
);
