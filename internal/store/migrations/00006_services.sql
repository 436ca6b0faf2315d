-- +goose Up

ALTER TABLE runs ADD COLUMN instance TEXT NOT NULL DEFAULT 'null';
ALTER TABLE holds ADD COLUMN drain BIGINT NOT NULL DEFAULT 0;
ALTER TABLE events ADD COLUMN service TEXT NOT NULL DEFAULT '';
CREATE INDEX events_by_service ON events (service, seq) WHERE service <> '';

CREATE TABLE services (
    id         TEXT PRIMARY KEY,
    name       TEXT   NOT NULL,
    owner      TEXT   NOT NULL REFERENCES users (name),
    service    TEXT   NOT NULL,
    deleted_at BIGINT NOT NULL
);
CREATE UNIQUE INDEX services_by_name ON services (name) WHERE deleted_at = 0;

-- Kept apart, so that a change to an instance does not rewrite a large environment.
CREATE TABLE service_specs (
    service TEXT PRIMARY KEY REFERENCES services (id) ON DELETE CASCADE,
    specs   TEXT NOT NULL
);
