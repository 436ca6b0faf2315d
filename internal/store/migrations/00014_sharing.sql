-- +goose Up

ALTER TABLE queues ADD COLUMN spec TEXT NOT NULL DEFAULT '{"name": "default", "weight": 1}';
ALTER TABLE queues ADD COLUMN removed BIGINT NOT NULL DEFAULT 0; -- history still names it

ALTER TABLE runs ADD COLUMN counts TEXT NOT NULL DEFAULT '';
ALTER TABLE runs ADD COLUMN devices TEXT NOT NULL DEFAULT 'null';

ALTER TABLE jobs ADD COLUMN preempted BIGINT NOT NULL DEFAULT 0;
CREATE INDEX jobs_by_queue ON jobs (queue, seq);

ALTER TABLE jobs ADD COLUMN retry_of TEXT NOT NULL DEFAULT '';
CREATE INDEX jobs_by_retry ON jobs (retry_of, seq) WHERE retry_of <> '';
