DROP FUNCTION IF EXISTS read_roster(text), clear_departed(bigint[], bigint[]),
    confront_blockers(bigint, bigint), outstanding(paths, bigint, server),
    rank_candidates(bigint[], roster, bigint[], text, timestamptz),
    vacate_guards(bigint[], text, text, text, bigint), create_groups(text, text[]),
    reply(jsonb, server, boolean, text[]);
ALTER TYPE roster RENAME TO session_sets;

ALTER TABLE server
    ADD written_by bigint,      -- the row's own xmin, unless somebody else has written it
    ADD noticed_at timestamptz; -- when the first call reached this server
UPDATE server SET written_by = txid_current() % (1::bigint << 32);

-- While an old snapshot keeps dead rows, a beat that finds its page full moves to another, and the
-- primary key then checks every version. With few rows to a page, that is one beat in ten.
ALTER TABLE sessions SET (fillfactor = 10), ADD ended_detail text;
DROP INDEX sessions_by_path;
CREATE INDEX sessions_live ON sessions (path, id) WHERE ended IS NULL;
CREATE INDEX sessions_by_name ON sessions (name, path) WHERE ended IS NULL;
CREATE INDEX sessions_ended ON sessions (path, id) WHERE ended IS NOT NULL;

ALTER TABLE mains ADD settings jsonb; -- the last that a candidate brought, without its priority
CREATE INDEX mains_closing ON mains (path_id) WHERE reason IS NOT NULL;

-- A candidate's standing may also be ineligible.
ALTER TABLE candidates
    ADD probes jsonb,             -- the state and last failure of each, as its node last told
    ADD unhealthy_at timestamptz; -- when it last gave the group up as unhealthy

-- Riding out an outage: see functions/witnesses.sql.
ALTER TABLE sessions
    ADD ride_out_ms    integer NOT NULL DEFAULT 0,
    ADD witnesses      bigint[] NOT NULL DEFAULT '{}',
    ADD heard_from     bigint, -- the newest server that the node is known to have heard from
    ADD counter_raised boolean NOT NULL DEFAULT false; -- `beat` last rose without a beat
ALTER TABLE paths
    ADD quiet_server bigint, -- the server on which this path has a quiet period of its own,
    ADD quiet_ms     integer; -- and the lease with which that ends; both null if it has none

ALTER TABLE paths
    ADD rebalance_at    timestamptz, -- when the next batch is due; null if no group asks for it
    ADD rebalanced_upto bigint NOT NULL DEFAULT 0, -- the id of the last group looked at
    ADD awaited         text[],      -- after an outage: the node names that vacancies wait for
    ADD awaited_since   timestamptz,
    ADD awaited_until   timestamptz;

ALTER TABLE sessions ADD resumed_at timestamptz; -- after a gap in its beats, or a drain

ALTER TABLE candidates
    ADD standing_since     timestamptz, -- null until its standing changes
    ADD rebalance_after_ms bigint;      -- null for off

ALTER TABLE mains
    ADD rebalances   boolean NOT NULL DEFAULT false, -- some candidate has, or had, rebalance-after
    ADD pinned_to    text COLLATE "C",
    ADD pinned_until timestamptz, -- when the pin ends or ended; null if it has no end
    ADD forgotten_at timestamptz; -- the row stays for a while, so that nodes read of it
CREATE INDEX mains_to_rebalance ON mains (path_id, id) WHERE rebalances;
CREATE INDEX mains_forgotten ON mains (path_id, forgotten_at) WHERE forgotten_at IS NOT NULL;

CREATE TYPE planned_move AS (
    group_id bigint,
    giver    bigint,
    taker    bigint,
    cause    text -- priority or spread
);

-- Where each `run --schedule` stands. Scheduled times are seconds of Unix time.
CREATE TABLE schedules (
    path       text COLLATE "C" NOT NULL,
    group_name text COLLATE "C" NOT NULL,
    expression text NOT NULL,
    done_s     bigint NOT NULL, -- no time up to this one is owed
    next_s     bigint,
    epoch      bigint, -- of the last leader that wrote the row
    running    jsonb,  -- the run that this leader has begun
    last       jsonb,  -- the last run that has ended
    PRIMARY KEY (path, group_name)
);

-- The group and the count of `run --partitions`, once the session has been admitted to them.
ALTER TABLE sessions ADD partitions_of text COLLATE "C", ADD partitions integer;

-- The rest is only for people to read. A released node tells neither of these two.
ALTER TABLE sessions
    ADD process_started_at timestamptz,
    ADD stopping           boolean NOT NULL DEFAULT false;

-- Deleted sessions that crashed or lost their lease, and later ones of the same names.
CREATE TABLE departures (
    session  bigint PRIMARY KEY,
    path     text COLLATE "C" NOT NULL,
    name     text COLLATE "C" NOT NULL,
    host     text NOT NULL,
    ended_at timestamptz NOT NULL,
    reason   text NOT NULL,
    detail   text
);
CREATE INDEX departures_by_name ON departures (path, name);
