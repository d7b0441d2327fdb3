-- Tables. Only the functions write them; the `leaders` view and fence() are for applications.

-- Which server this is. A crash or a promotion empties an unlogged table, a restart changes the
-- start time, and a restored dump changes the table's oid: each may have lost commits.
CREATE UNLOGGED TABLE server (
    only_row   boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    started_at timestamptz NOT NULL,
    table_oid  oid NOT NULL,
    id         bigint NOT NULL,
    quiet_ms   integer NOT NULL -- how much longer no guard is granted; nodes count it down
);

CREATE TABLE paths (
    path        text COLLATE "C" PRIMARY KEY,
    id          integer GENERATED ALWAYS AS IDENTITY,
    version     bigint NOT NULL DEFAULT 0, -- the highest of its groups' versions
    group_count integer NOT NULL DEFAULT 0,
    led         jsonb NOT NULL DEFAULT '{}' -- session id: number of mains that it owns
) WITH (fillfactor = 50);

-- A beat changes no indexed column, so it is a HOT update that needs no vacuum.
CREATE TABLE sessions (
    id               bigint PRIMARY KEY,
    path             text COLLATE "C" NOT NULL,
    name             text COLLATE "C" NOT NULL,
    host             text NOT NULL,
    url              text,
    program_version  text NOT NULL,
    started_at       timestamptz NOT NULL,
    lease_ms         integer NOT NULL,
    ended            text, -- why; the row stays until its groups have been handed on
    ended_at         timestamptz,
    last_call        bigint NOT NULL DEFAULT 0,
    beat             bigint NOT NULL DEFAULT 0,
    lease_expires_at timestamptz NOT NULL,
    seen             bigint NOT NULL DEFAULT 0, -- the path's version that the node has acted on
    progress         jsonb -- how far its output has got; only nodes read it
) WITH (fillfactor = 50);
CREATE INDEX sessions_by_path ON sessions (path);

-- Who should lead each group.
CREATE TABLE mains (
    id            bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    path_id       integer NOT NULL,
    path          text COLLATE "C" NOT NULL,
    name          text COLLATE "C" NOT NULL,
    version       bigint NOT NULL DEFAULT 0, -- rises with each change that nodes must read
    owner         bigint,
    reason        text, -- why the guard's owner lost main
    starved       boolean NOT NULL DEFAULT false, -- another candidate gets input, the owner none
    retries       integer, -- not null while a vacancy cannot be filled yet
    blocked_since timestamptz,
    blocked_by    text,
    UNIQUE (path, name)
);
CREATE INDEX mains_by_version ON mains (path_id, version);
CREATE INDEX mains_to_retry ON mains (path_id, retries) WHERE retries IS NOT NULL;

-- Who may still be running each group's work.
CREATE TABLE guards (
    group_id  bigint PRIMARY KEY,
    owner     bigint,
    epoch     bigint NOT NULL DEFAULT 0,
    term      bigint NOT NULL DEFAULT 0, -- counts grants
    since     timestamptz,
    mark      text,   -- from the previous owner: the last key that its consumers got
    behind_ms bigint, -- from the previous owner: the age of the input that it still owed
    UNIQUE (group_id, epoch) -- makes `epoch` a key column, which fence() relies on
) WITH (fillfactor = 70);

-- The owner of a main or a guard always has a row here.
CREATE TABLE candidates (
    group_id        bigint NOT NULL,
    session         bigint NOT NULL,
    since           timestamptz NOT NULL,
    highest_epoch   bigint NOT NULL, -- that the node has seen, perhaps on a server now lost
    period_ms       bigint NOT NULL,
    feed_timeout_ms bigint NOT NULL,
    fed_since       timestamptz, -- its first input
    idle_since      timestamptz, -- its last input, once that is a feed-timeout ago
    priority        integer NOT NULL,
    standing        text NOT NULL, -- ready, failing or leaving
    settings        jsonb,
    PRIMARY KEY (group_id, session)
) WITH (fillfactor = 80);
CREATE INDEX candidates_by_session ON candidates (session, group_id);

-- A ring of the last 100 ended leaderships of each group.
CREATE TABLE history (
    group_id   bigint NOT NULL,
    slot       integer NOT NULL,
    epoch      bigint NOT NULL,
    started_at timestamptz NOT NULL,
    ended_at   timestamptz NOT NULL,
    leader_id  text NOT NULL,
    reason     text NOT NULL,
    detail     text,
    PRIMARY KEY (group_id, slot)
);

CREATE TABLE drains (
    path text COLLATE "C" NOT NULL,
    name text COLLATE "C" NOT NULL,
    PRIMARY KEY (path, name)
);

CREATE TABLE once_keys (
    path        text COLLATE "C" NOT NULL,
    group_name  text COLLATE "C" NOT NULL,
    key         text COLLATE "C" NOT NULL,
    epoch       bigint NOT NULL,
    recorded_at timestamptz NOT NULL,
    PRIMARY KEY (path, group_name, key)
);

-- A path's sessions that have not ended, by what they may be given.
CREATE TYPE roster AS (
    live    bigint[],
    drained bigint[],
    usable  bigint[], -- not drained, and the lease has not run out
    recent  bigint[]  -- more than half of the lease is left
);
