-- +goose Up

-- Values are encrypted with a key that is kept outside the database.
CREATE TABLE secrets (
    owner      TEXT   NOT NULL,
    name       TEXT   NOT NULL,
    sharing    TEXT   NOT NULL,
    key_id     TEXT   NOT NULL, -- empty once its value has been given up
    sealed     BYTEA  NOT NULL,
    created_at BIGINT NOT NULL,
    set_at     BIGINT NOT NULL,
    PRIMARY KEY (owner, name)
);
