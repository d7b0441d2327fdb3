-- Granting and vacating guards. The caller holds the path's lock.

-- Vacates guards whose owners have stopped their work, and records why. It leaves `epoch` alone, so
-- it does not wait for the transactions that have passed fence(), while new ones fail there.
CREATE OR REPLACE FUNCTION vacate_guards(p_groups bigint[], p_reason text DEFAULT NULL,
                                         p_detail text DEFAULT NULL, p_mark text DEFAULT NULL,
                                         p_behind_ms bigint DEFAULT NULL,
                                         p_stopped_ms bigint DEFAULT NULL)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO history (group_id, slot, epoch, started_at, ended_at, leader_id, reason, detail)
    SELECT g.group_id, g.term % 100, g.epoch, g.since,
           greatest(g.since, coalesce(s.ended_at, stopped_at(s.lease_expires_at, p_stopped_ms))),
           s.name,
           coalesce(p_reason, s.ended, (SELECT reason FROM mains WHERE id = g.group_id),
                    'resigned'),
           coalesce(p_detail, s.ended_detail)
    FROM guards g, session_by_id(g.owner) s
    WHERE g.group_id = ANY (p_groups)
    ON CONFLICT (group_id, slot) DO UPDATE
    SET (epoch, started_at, ended_at, leader_id, reason, detail) =
        (excluded.epoch, excluded.started_at, excluded.ended_at, excluded.leader_id,
         excluded.reason, excluded.detail);

    UPDATE guards SET owner = NULL, mark = p_mark, behind_ms = p_behind_ms
    WHERE group_id = ANY (p_groups);
END $$;

-- Gives each vacant guard of p_groups, which is sorted, to the session at the same place in
-- p_owners, and returns the groups where that worked. FOR UPDATE conflicts with the lock that
-- fence() takes, so no epoch begins while a fenced transaction is open. The clock keeps epochs
-- rising when commits are lost.
CREATE OR REPLACE FUNCTION grant_guards(p_groups bigint[], p_owners bigint[]) RETURNS bigint[]
LANGUAGE plpgsql AS $$
DECLARE
    v_now timestamptz := clock_timestamp();
    v_free bigint[] := ARRAY(SELECT group_id FROM guards
                             WHERE group_id = ANY (p_groups) AND owner IS NULL
                             FOR UPDATE SKIP LOCKED);
BEGIN
    UPDATE guards g
    SET (owner, epoch) = (
            SELECT c.session, greatest(g.epoch + 1, c.highest_epoch + 1,
                                       in_milliseconds(v_now - 'epoch'))
            FROM candidates c
            WHERE c.group_id = g.group_id
              AND c.session = p_owners[width_bucket(g.group_id, (SELECT p_groups[:]))]),
        term = term + 1,
        since = v_now
    WHERE group_id = ANY (v_free);
    RETURN v_free;
END $$;

-- For a guard that fenced transactions hold up: after a lease, names them and ends those that we
-- have the right to end. Returns whether there is a new name to tell.
CREATE OR REPLACE FUNCTION end_blockers(p_group bigint, p_owner bigint) RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
    v_since timestamptz;
    v_blocker record;
    v_names text[];
    v_text text;
BEGIN
    UPDATE mains SET blocked_since = least(blocked_since, clock_timestamp()) WHERE id = p_group
    RETURNING blocked_since INTO v_since;
    IF clock_timestamp() - v_since < (SELECT milliseconds(lease_ms) FROM sessions
                                      WHERE id = p_owner) THEN
        RETURN false;
    END IF;

    FOR v_blocker IN
        SELECT l.pid, format('pid %s (role %s, application %s)', l.pid, a.usename,
                             coalesce(nullif(a.application_name, ''), 'unnamed')) AS name
        FROM pg_locks l LEFT JOIN pg_stat_activity a ON a.pid = l.pid
        WHERE l.locktype = 'advisory' AND l.objsubid = 2 AND l.granted
          AND l.classid = 'guards'::regclass AND l.objid = (p_group % 2147483647)::oid
          AND l.database = (SELECT oid FROM pg_database WHERE datname = current_database())
        ORDER BY l.pid
    LOOP
        IF v_blocker.pid IS NULL THEN
            v_names := v_names || 'a prepared transaction'::text;
            CONTINUE;
        END IF;
        BEGIN
            PERFORM pg_terminate_backend(v_blocker.pid);
            v_names := v_names || (v_blocker.name || ', terminated');
        EXCEPTION WHEN insufficient_privilege THEN
            v_names := v_names || (v_blocker.name || ', no right to terminate it');
        END;
    END LOOP;

    v_text := left(array_to_string(v_names, '; '), 400);
    UPDATE mains SET blocked_by = v_text
    WHERE id = p_group AND v_text IS NOT NULL AND blocked_by IS DISTINCT FROM v_text;
    RETURN FOUND;
END $$;

-- Grants the guards of p_groups, unless the server is in its quiet period, when a leader that it
-- has never heard of may still be at work. Returns the groups that nodes must read again, and those
-- that have to wait.
CREATE OR REPLACE FUNCTION fill_guards(p_server server, p_groups bigint[], p_owners bigint[],
                                       OUT changed bigint[], OUT waiting bigint[])
LANGUAGE plpgsql AS $$
BEGIN
    IF p_groups IS NULL OR p_server.quiet_ms > 0 THEN
        waiting := p_groups;
        RETURN;
    END IF;
    changed := grant_guards(p_groups, p_owners);
    IF cardinality(changed) < cardinality(p_groups) THEN
        FOR i IN 1 .. cardinality(p_groups) LOOP
            CONTINUE WHEN p_groups[i] = ANY (changed);
            waiting := waiting || p_groups[i];
            IF end_blockers(p_groups[i], p_owners[i]) THEN
                changed := changed || p_groups[i];
            END IF;
        END LOOP;
    END IF;
END $$;
