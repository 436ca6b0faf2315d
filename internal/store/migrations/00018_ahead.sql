-- +goose Up

ALTER TABLE runs ADD COLUMN behind TEXT NOT NULL DEFAULT ''; -- while it is assigned ahead, the run whose slot it waits for

ALTER TABLE jobs ADD COLUMN ahead BIGINT NOT NULL DEFAULT 0;        -- counts those runs
ALTER TABLE jobs ADD COLUMN recalled TEXT NOT NULL DEFAULT 'null';  -- the tasks that have had their turn, and wait again
