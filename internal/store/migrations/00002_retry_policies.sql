-- +goose Up

-- A job copies its policy when it is submitted, so nothing refers to these rows.
CREATE TABLE retry_policies (
    name   TEXT PRIMARY KEY,
    policy TEXT NOT NULL -- JSON
);
