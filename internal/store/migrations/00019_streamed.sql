-- +goose Up

ALTER TABLE jobs ADD COLUMN streamed BIGINT NOT NULL DEFAULT 0; -- a run's output has been passed on, so no other may follow it
