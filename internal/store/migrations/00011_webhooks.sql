-- +goose Up

-- How far each of the site file's webhooks has come through the event log.
CREATE TABLE webhooks (
    name          TEXT PRIMARY KEY,
    turn          TEXT   NOT NULL,
    after_event   BIGINT NOT NULL,
    delivered_at  BIGINT NOT NULL,
    failing_since BIGINT NOT NULL,
    reported      BIGINT NOT NULL,
    last_error    TEXT   NOT NULL
);
