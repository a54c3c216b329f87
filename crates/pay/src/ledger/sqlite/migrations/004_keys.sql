ALTER TABLE keys ADD COLUMN expires_at INTEGER;
-- As JSON. Null means none.
ALTER TABLE keys ADD COLUMN restrictions TEXT;

-- Each secret of the keys that have been rotated. Any other key has one, whose hash is its id.
-- A retired secret stays, so that nobody can fund it as a new key.
CREATE TABLE secrets (
    hash       TEXT PRIMARY KEY,
    key        TEXT NOT NULL,
    retired_at INTEGER
) STRICT, WITHOUT ROWID;

CREATE INDEX usage_by_key ON key_usage (payer, day);
CREATE INDEX refunds_by_key ON refunds (payer, day);
