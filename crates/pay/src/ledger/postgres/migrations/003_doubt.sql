-- Both columns may be null, because a server of the release before may still be running, and leaves them out.

-- Whether some attempt to settle the payment may have reached the chain. Null means that it may.
ALTER TABLE entries ADD COLUMN may_be_sent boolean;

-- The credit that the payment has added to its key, less any that was taken back. Null means none.
ALTER TABLE entries ADD COLUMN credited bigint;
-- Earlier formats gave credit for an unknown payment too.
UPDATE entries SET credited = amount WHERE funds IS NOT NULL AND state IN ('settled', 'unknown');

-- False if the holder named in `fields` has lost the entry.
CREATE OR REPLACE FUNCTION save(fields json, result bytea, now bigint) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    new entries := json_populate_record(NULL::entries, fields);
    old entries;
    credit bigint;
BEGIN
    SELECT * INTO old FROM entries WHERE id = new.id AND holder = new.holder FOR NO KEY UPDATE;
    IF NOT FOUND THEN
        RETURN false;
    END IF;
    UPDATE entries SET state = new.state, tx = new.tx, reason = new.reason, response = new.response,
        answered_at = new.answered_at, keep_until = new.keep_until, check_at = new.check_at,
        lease_until = new.lease_until, may_be_sent = new.may_be_sent
    WHERE number = old.number;
    IF result IS NOT NULL THEN
        INSERT INTO results VALUES (old.number, result) ON CONFLICT (entry) DO UPDATE SET body = excluded.body;
    END IF;

    IF new.state = old.state THEN
        RETURN true;
    ELSIF old.funds IS NOT NULL AND new.state = 'settled' THEN
        credit := old.amount - coalesce(old.credited, 0);
        INSERT INTO keys (id, balance, created_at) VALUES (old.funds, credit, now)
        ON CONFLICT (id) DO UPDATE SET balance = keys.balance + credit;
        UPDATE entries SET credited = amount WHERE number = old.number;
    ELSIF old.credited > 0 AND new.state = 'failed' THEN
        SELECT least(coalesce(balance, 0), old.credited) INTO credit FROM keys WHERE id = old.funds FOR NO KEY UPDATE;
        UPDATE keys SET balance = balance - credit WHERE id = old.funds;
        UPDATE entries SET credited = credited - credit WHERE number = old.number;
    ELSIF old.network IS NULL AND new.state = 'settled' THEN
        INSERT INTO key_usage VALUES (day_of(old.created_at), old.route, old.payer, old.number % 32, 1, old.amount)
        ON CONFLICT (day, route, payer, shard)
        DO UPDATE SET calls = key_usage.calls + 1, amount = key_usage.amount + old.amount;
    END IF;
    RETURN true;
END $$;

DROP FUNCTION is_honoured;

-- Returns how many results it deleted. Servers that purge at once take different ones.
CREATE OR REPLACE FUNCTION purge(now bigint, most bigint) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    expired bigint[] := ARRAY(SELECT number FROM entries WHERE keep_until <= now LIMIT most FOR UPDATE SKIP LOCKED);
BEGIN
    DELETE FROM results WHERE entry = ANY (expired);
    DELETE FROM entries WHERE number = ANY (expired) AND (network IS NULL OR state = 'waived');
    -- A failed or contested payment may yet turn out paid, and is then owed a run.
    UPDATE entries SET keep_until = NULL, idempotency_key = NULL, delivered = state NOT IN ('failed', 'contested'),
        response = CASE WHEN state NOT IN ('failed', 'contested') THEN response END
    WHERE number = ANY (expired);
    RETURN cardinality(expired);
END $$;
