CREATE TABLE sessions (
    id text PRIMARY KEY,
    -- Null if whoever knows the id owns it.
    owner text,
    -- Whose limit it counts against.
    caller text NOT NULL,
    token text NOT NULL,
    -- Null unless it has a sandbox.
    host text,
    -- When its host was last known to be alive.
    seen_at bigint NOT NULL,
    -- When it next needs attention.
    due_at bigint NOT NULL,
    -- Rises with each change.
    version bigint NOT NULL,
    -- JSON.
    record text NOT NULL
);

CREATE INDEX sessions_owned ON sessions (owner) WHERE owner IS NOT NULL;
CREATE INDEX sessions_callers ON sessions (caller) WHERE host IS NOT NULL;
CREATE INDEX sessions_hosts ON sessions (host, seen_at) WHERE host IS NOT NULL;
CREATE INDEX sessions_due ON sessions (due_at);
