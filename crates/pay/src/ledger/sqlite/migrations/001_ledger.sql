-- Times are milliseconds since 1970. Amounts are atomic units of USDC.

CREATE TABLE entries (
    number          INTEGER PRIMARY KEY,
    id              TEXT NOT NULL UNIQUE,
    payer           TEXT NOT NULL,
    -- These four are null for a call on an API key.
    network         TEXT,
    asset           TEXT,
    url             TEXT,
    payment         TEXT,
    amount          INTEGER NOT NULL CHECK (amount >= 0),
    route           TEXT NOT NULL,
    request         TEXT NOT NULL,
    funds           TEXT,
    idempotency_key TEXT,
    served_by       TEXT,
    created_at      INTEGER NOT NULL,
    state           TEXT NOT NULL,
    tx              TEXT,
    reason          TEXT,
    response        TEXT,
    answered_at     INTEGER,
    keep_until      INTEGER,
    check_at        INTEGER,
    holder          TEXT,
    lease_until     INTEGER NOT NULL,
    attended        INTEGER NOT NULL,
    delivered       INTEGER NOT NULL
) STRICT;

-- Each index is partial, so that a call on a key touches few of them.
CREATE INDEX undelivered ON entries (payer, request) WHERE delivered = 0;
CREATE INDEX idempotent ON entries (payer, idempotency_key) WHERE idempotency_key IS NOT NULL;
CREATE INDEX reserved ON entries (lease_until) WHERE state = 'reserved';
CREATE INDEX watched ON entries (state, check_at) WHERE check_at IS NOT NULL;
CREATE INDEX expiring ON entries (keep_until) WHERE keep_until IS NOT NULL;
CREATE INDEX payments_by_payer ON entries (payer, state, created_at) WHERE network IS NOT NULL;
CREATE INDEX payments_by_state ON entries (state, created_at) WHERE network IS NOT NULL;
CREATE INDEX payments_by_time ON entries (created_at, id) WHERE network IS NOT NULL;

CREATE TABLE results (
    entry INTEGER PRIMARY KEY REFERENCES entries (number) ON DELETE CASCADE,
    body  BLOB NOT NULL
) STRICT;

CREATE TABLE keys (
    id         TEXT PRIMARY KEY,
    name       TEXT,
    balance    INTEGER CHECK (balance >= 0),
    per_minute INTEGER,
    created_at INTEGER NOT NULL,
    revoked_at INTEGER
) STRICT, WITHOUT ROWID;

-- Calls on keys are too many to keep one by one.
CREATE TABLE key_usage (
    day    TEXT NOT NULL,
    route  TEXT NOT NULL,
    payer  TEXT NOT NULL,
    calls  INTEGER NOT NULL,
    amount INTEGER NOT NULL,
    PRIMARY KEY (day, route, payer)
) STRICT, WITHOUT ROWID;

CREATE TABLE server (
    receipt_seed BLOB NOT NULL,
    probes       INTEGER NOT NULL DEFAULT 0
) STRICT;
