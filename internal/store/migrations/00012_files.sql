-- +goose Up

-- Who has sent each input. Only they and admins may use it.
CREATE TABLE inputs (
    sum     TEXT   NOT NULL,
    sent_by TEXT   NOT NULL,
    sent_at BIGINT NOT NULL,
    PRIMARY KEY (sum, sent_by)
);

CREATE TABLE job_inputs (
    job TEXT PRIMARY KEY REFERENCES jobs (id) ON DELETE CASCADE,
    sum TEXT NOT NULL
);
CREATE INDEX job_inputs_by_sum ON job_inputs (sum);

-- What runs have kept. It has no foreign key, since after a restore a run may be known only to its node.
CREATE TABLE outputs (
    run     TEXT PRIMARY KEY,
    sum     TEXT   NOT NULL,
    sent_at BIGINT NOT NULL
);

ALTER TABLE runs ADD COLUMN kept TEXT NOT NULL DEFAULT 'null';
