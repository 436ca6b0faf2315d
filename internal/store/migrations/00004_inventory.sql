-- +goose Up

ALTER TABLE nodes ADD COLUMN inventory TEXT NOT NULL DEFAULT '{}';

CREATE TABLE flavors (
    name   TEXT PRIMARY KEY,
    flavor TEXT NOT NULL
);
