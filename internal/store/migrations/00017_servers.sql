-- +goose Up

-- The site's row is the lease. A standby reads these columns, and the table below,
-- whichever release it is, so later migrations must leave them as they are.
ALTER TABLE site ADD COLUMN leader TEXT NOT NULL DEFAULT ''; -- a server's id, or none
ALTER TABLE site ADD COLUMN holder TEXT NOT NULL DEFAULT ''; -- new at each start of that server
ALTER TABLE site ADD COLUMN beat BIGINT NOT NULL DEFAULT 0;  -- counts renewals

CREATE TABLE servers (
    id         TEXT PRIMARY KEY,
    address    TEXT   NOT NULL,
    record     TEXT   NOT NULL,
    token_hash TEXT   NOT NULL, -- of an admin's token that it asks the leader for
    seen_at    BIGINT NOT NULL  -- by the database's clock
);
