CREATE TABLE blobs (
    id text PRIMARY KEY,
    kind text NOT NULL,
    -- Null if whoever knows the id owns it.
    owner text,
    -- Whose quota it counts against.
    caller text NOT NULL,
    bytes bigint NOT NULL,
    created_at bigint NOT NULL,
    keep_until bigint NOT NULL,
    -- JSON, by its kind. Null until every chunk is written.
    details text,
    -- What callers know it by, if not by its id.
    name text
);

CREATE INDEX blobs_owned ON blobs (owner, kind);
CREATE INDEX blobs_named ON blobs (name);
CREATE INDEX blobs_callers ON blobs (caller, bytes);
CREATE INDEX blobs_expiring ON blobs (keep_until);

CREATE TABLE blob_chunks (
    blob text NOT NULL REFERENCES blobs,
    number bigint NOT NULL,
    content bytea NOT NULL,
    PRIMARY KEY (blob, number)
);
