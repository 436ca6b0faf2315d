-- +goose Up

-- A browser's sign-in, or a link that has yet to become one. Neither outlasts its token.
CREATE TABLE sessions (
    hash       TEXT PRIMARY KEY,
    token      TEXT   NOT NULL REFERENCES tokens (id) ON DELETE CASCADE,
    is_link    BIGINT NOT NULL,
    expires_at BIGINT NOT NULL
);

-- The failed runs that ended in each five minutes, so that a chart need not read them.
CREATE TABLE failure_counts (
    period   BIGINT NOT NULL,
    category TEXT   NOT NULL,
    blame    TEXT   NOT NULL,
    runs     BIGINT NOT NULL,
    PRIMARY KEY (period, category, blame)
);
INSERT INTO failure_counts (period, category, blame, runs)
    SELECT ended_at / 300000000, category, blame, COUNT(*) FROM runs WHERE state = 'failed' GROUP BY ended_at / 300000000, category, blame;

-- Its name, or else the start of its command.
ALTER TABLE jobs ADD COLUMN title TEXT NOT NULL DEFAULT '';
UPDATE jobs SET title = name WHERE name <> '';

-- Most are partial, so that work that succeeds does not pay for them.
CREATE INDEX runs_by_node ON runs (node, assigned_at);
CREATE INDEX runs_failed ON runs (ended_at) WHERE state = 'failed';
CREATE INDEX runs_failed_by_work ON runs (work, task, attempt) WHERE state = 'failed';
CREATE INDEX runs_unlabelled ON runs (ended_at) WHERE state = 'failed' AND (category = 'nonzero_exit' OR rule = '' AND category NOT IN ('internal', 'preemption'));
CREATE INDEX jobs_by_user ON jobs (user_name, seq);
CREATE INDEX jobs_by_category ON jobs (category, seq) WHERE category <> '';
CREATE INDEX jobs_by_subcategory ON jobs (subcategory, seq) WHERE subcategory <> '';
CREATE INDEX jobs_unsuccessful ON jobs (state, seq) WHERE state IN ('failed', 'cancelled', 'preempted');
CREATE INDEX events_by_kind ON events (kind, seq);
CREATE INDEX events_by_category ON events (category, kind, seq) WHERE category <> '';
