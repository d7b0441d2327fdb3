DROP FUNCTION IF EXISTS read_roster(text), clear_departed(bigint[], bigint[]),
    confront_blockers(bigint, bigint), outstanding(paths, bigint, server),
    rank_candidates(bigint[], roster, bigint[], text, timestamptz);
ALTER TYPE roster RENAME TO session_sets;
