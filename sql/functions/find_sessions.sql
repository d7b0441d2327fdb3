-- Finding sessions. While anybody holds an old snapshot, each beat leaves a dead version of its row,
-- and a plain lookup reads them all. An index has the versions of one key in the order of their
-- places in the table. So these go backwards, meet the newest first, and skip the rest.

CREATE OR REPLACE FUNCTION session_by_id(p_id bigint) RETURNS SETOF sessions
LANGUAGE sql STABLE AS $$
    SELECT * FROM sessions WHERE id >= p_id AND id <= p_id ORDER BY id DESC LIMIT 1
$$;

-- Returns where the row is, for an UPDATE in a later statement. The lock keeps it there. Without
-- it a beat could update nothing, and its node would still count it a success.
CREATE OR REPLACE FUNCTION lock_session(p_id bigint) RETURNS tid LANGUAGE plpgsql AS $$
BEGIN
    RETURN (SELECT ctid FROM sessions WHERE id >= p_id AND id <= p_id ORDER BY id DESC LIMIT 1
            FOR NO KEY UPDATE);
END $$;

-- The sessions that have not ended and lie between two ids, from the highest down. Only as many are
-- read as the caller takes.
CREATE OR REPLACE FUNCTION walk_sessions(p_path text, p_above bigint DEFAULT -1,
                                         p_below bigint DEFAULT 1::bigint << 62)
RETURNS SETOF sessions LANGUAGE sql STABLE AS $$
    WITH RECURSIVE walk AS (
        (SELECT * FROM sessions
         WHERE path = p_path AND ended IS NULL AND id > p_above AND id < p_below
         ORDER BY id DESC LIMIT 1)
        UNION ALL
        SELECT next.* FROM walk, LATERAL (
            SELECT * FROM sessions
            WHERE path = p_path AND ended IS NULL AND id > p_above AND id < walk.id
            ORDER BY id DESC LIMIT 1) next)
    SELECT * FROM walk
$$;

-- All that have not ended, in no order. A walk costs ten times as much per session as a scan, so it
-- pays only when dead rows have swollen the table.
CREATE OR REPLACE FUNCTION live_sessions(p_path text) RETURNS SETOF sessions
LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF pg_relation_size('sessions') > 4e6 THEN
        RETURN QUERY SELECT * FROM walk_sessions(p_path);
    ELSE
        RETURN QUERY SELECT * FROM sessions WHERE path = p_path AND ended IS NULL;
    END IF;
END $$;
