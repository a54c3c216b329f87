ALTER TABLE keys ADD COLUMN expires_at bigint;
-- As JSON. Null means none.
ALTER TABLE keys ADD COLUMN restrictions text;

-- Each secret of the keys that have been rotated. Any other key has one, whose hash is its id.
-- A retired secret stays, so that nobody can fund it as a new key.
CREATE TABLE secrets (
    hash       text COLLATE "C" PRIMARY KEY,
    key        text COLLATE "C" NOT NULL,
    retired_at bigint
);

CREATE INDEX usage_by_key ON key_usage (payer, day);
CREATE INDEX refunds_by_key ON refunds (payer, day);

CREATE FUNCTION rotate(key_id text, new_hash text, retire_at bigint) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    -- Rotations take turns, so that the second retires the first one's secret.
    PERFORM FROM keys WHERE id = key_id FOR NO KEY UPDATE;
    INSERT INTO secrets VALUES (key_id, key_id) ON CONFLICT DO NOTHING;
    UPDATE secrets SET retired_at = least(retired_at, retire_at) WHERE key = key_id;
    INSERT INTO secrets VALUES (new_hash, key_id);
END $$;
