-- +goose Up

-- One row while the site is in restore mode, and otherwise none.
CREATE TABLE restore_mode (
    single  BIGINT PRIMARY KEY CHECK (single = 1),
    since   BIGINT NOT NULL,
    cause   TEXT   NOT NULL,
    pending BIGINT NOT NULL -- no server has yet marked what it distrusts
);

-- The records that nothing is done on the strength of, until a node or a person bears them out.
CREATE TABLE distrusted (
    kind TEXT NOT NULL,
    id   TEXT NOT NULL,
    note TEXT NOT NULL,
    PRIMARY KEY (kind, id)
);

-- The tasks that were found on nodes, and so were begun out of their turn.
ALTER TABLE jobs ADD COLUMN adopted TEXT NOT NULL DEFAULT 'null';
