-- +goose Up

ALTER TABLE runs ADD COLUMN pod TEXT NOT NULL DEFAULT '';
ALTER TABLE runs ADD COLUMN returned TEXT NOT NULL DEFAULT ''; -- why it cost its job no retry

-- The pods that guards have seen belong to no job, and age by themselves.
CREATE INDEX runs_sighted ON runs (assigned_at) WHERE kind = 'pod';
