-- +goose Up

-- The jobs that another scheduler runs, as it has reported them.
CREATE TABLE reports (
    seq        BIGINT PRIMARY KEY,
    batch      TEXT   NOT NULL,
    job        TEXT   NOT NULL,
    status     TEXT   NOT NULL,
    report     TEXT   NOT NULL,
    posted_at  BIGINT NOT NULL,
    updated_at BIGINT NOT NULL,
    UNIQUE (batch, job)
);
CREATE INDEX reports_by_update ON reports (updated_at);

CREATE TABLE reported_nodes (
    node   TEXT   NOT NULL,
    report BIGINT NOT NULL REFERENCES reports (seq) ON DELETE CASCADE,
    PRIMARY KEY (node, report)
);
CREATE INDEX reported_nodes_by_report ON reported_nodes (report);

CREATE INDEX runs_reported ON runs (ended_at) WHERE kind = 'report';
