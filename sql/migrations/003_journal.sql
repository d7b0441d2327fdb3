-- Journals: the streams that are kept in the database.
--
-- Every tuple has a position. Positions rise in commit order, by one from tuple to tuple. They
-- jump to the server's clock in microseconds when a journal is created and at each new server, so
-- that none is used again after lost commits. A reader's position is that of the last tuple it has.
--
-- A key is found in one of two ways. A *rising* block, whose keys ascend from above all earlier
-- ones in the order of key_rank(), is found by its range. So the usual feed, with a counter or a
-- timestamp, pays for no index entry per tuple. The keys of any other block are in journal_keys.
--
-- There are no foreign keys, because their checks would lock the row in `journals`.

-- A batch changes no indexed column, so it is a HOT update. What the journal holds is what was
-- written less what was pruned: unlike the size of the tables, that does not depend on vacuum.
CREATE TABLE journals (
    id              integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    path            text COLLATE "C" NOT NULL,
    group_name      text COLLATE "C" NOT NULL,
    format          text NOT NULL,
    key             text NOT NULL,
    period_ms       bigint NOT NULL,
    keep_ms         bigint NOT NULL,
    size_bytes      bigint NOT NULL,
    server_id       bigint NOT NULL, -- the server that last_position belongs to
    start_position  bigint NOT NULL, -- below every tuple that it has ever had
    last_position   bigint NOT NULL, -- of the newest tuple, or of the last jump
    pruned_position bigint NOT NULL, -- a reader below this has missed tuples
    pruned_key      text COLLATE "C", -- of the tuple at pruned_position; null before any is pruned
    highest_rank    text COLLATE "C" NOT NULL DEFAULT '', -- of all the keys that it has ever had
    written_tuples  bigint NOT NULL DEFAULT 0,
    written_bytes   bigint NOT NULL DEFAULT 0,
    pruned_tuples   bigint NOT NULL DEFAULT 0,
    pruned_bytes    bigint NOT NULL DEFAULT 0,
    duplicates      bigint NOT NULL DEFAULT 0,
    UNIQUE (path, group_name)
) WITH (fillfactor = 50);

-- The new tuples of one batch. The i-th, from 1, has the position last_position - tuple_count + i.
-- A block is pruned whole.
CREATE TABLE journal_blocks (
    journal       integer NOT NULL,
    tuple_count   integer NOT NULL,
    last_position bigint NOT NULL,
    tuples_before bigint NOT NULL, -- the journal's written_tuples before this block
    bytes_before  bigint NOT NULL, -- likewise its written_bytes
    received_at   timestamptz NOT NULL,
    first_rank    text COLLATE "C", -- these two are null unless the block is rising
    last_rank     text COLLATE "C",
    keys          text[] COLLATE "C" NOT NULL,
    lines         text COLLATE "C" NOT NULL, -- each ends with a newline
    PRIMARY KEY (journal, last_position)
);
CREATE INDEX journal_blocks_by_rank ON journal_blocks (journal, last_rank)
    WHERE last_rank IS NOT NULL;
-- Compressing a block would take longer than all the rest of a write.
ALTER TABLE journal_blocks ALTER keys SET STORAGE EXTERNAL, ALTER lines SET STORAGE EXTERNAL;

CREATE TABLE journal_keys (
    journal   integer NOT NULL,
    line_hash integer NOT NULL, -- tells a conflict from a plain duplicate
    position  bigint NOT NULL,
    key       text COLLATE "C" NOT NULL,
    PRIMARY KEY (journal, key)
);

-- The jumps at new servers. What the server before had above last_position is lost.
CREATE TABLE journal_jumps (
    journal       integer NOT NULL,
    server_id     bigint NOT NULL, -- the server before
    last_position bigint NOT NULL,
    next_position bigint NOT NULL,
    PRIMARY KEY (journal, next_position)
);

-- How far each consumer has got. The one with the empty name is the leader's output.
CREATE TABLE journal_consumers (
    journal  integer NOT NULL,
    name     text COLLATE "C" NOT NULL CHECK (octet_length(name) <= 200),
    position bigint NOT NULL,
    moved_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (journal, name)
) WITH (fillfactor = 50);

-- Where a sink delivers: to the table `relation`, or through `statement`.
CREATE TYPE sink_target AS (consumer text, relation oid, statement text);
