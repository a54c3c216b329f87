-- Times are milliseconds since 1970. The blobs come last, so that SQLite reads the rest without passing over them.
CREATE TABLE submissions (
    number INTEGER PRIMARY KEY,
    token TEXT NOT NULL UNIQUE,
    owner TEXT,
    caller TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    finished_at INTEGER,
    keep_until INTEGER,
    request BLOB NOT NULL,
    result BLOB
) STRICT;

CREATE INDEX owned ON submissions (owner, number, keep_until) WHERE owner IS NOT NULL;
CREATE INDEX expiring ON submissions (keep_until) WHERE keep_until IS NOT NULL;

-- The unfinished ones. Apart, so that renewing a lease does not write a large request again.
CREATE TABLE queue (
    number INTEGER PRIMARY KEY REFERENCES submissions,
    caller TEXT NOT NULL,
    rank INTEGER NOT NULL,
    claims INTEGER NOT NULL,
    holder TEXT,
    lease_until INTEGER NOT NULL
) STRICT;

CREATE INDEX ranked ON queue (rank);
CREATE INDEX callers ON queue (caller);
