-- Makes the tables agree with each other again after rows were deleted, restored or replicated.
-- Tables that agree are only read. None of this grants a guard, so it cannot add a leader.

-- Logical replication copies rows but leaves sequences behind. Nodes have no rights on sequences,
-- so this runs as the owner. Any role may call it, since it only moves them past the ids in use.
CREATE OR REPLACE FUNCTION advance_sequences() RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT AS $$
BEGIN
    PERFORM setval('paths_id_seq', id)
    FROM greatest((SELECT max(id) FROM paths), (SELECT max(path_id) FROM mains)) id, paths_id_seq
    WHERE id >= last_value + is_called::integer;
    PERFORM setval('mains_id_seq', id)
    FROM (SELECT max(id) AS id FROM mains) m, mains_id_seq
    WHERE id >= last_value + is_called::integer;
    PERFORM setval('journals_id_seq', id)
    FROM (SELECT max(id) AS id FROM journals) j, journals_id_seq
    WHERE id >= last_value + is_called::integer;
END $$;

-- Gives each path one row with an id of its own, and counts its groups again.
CREATE OR REPLACE FUNCTION repair_paths() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO paths (path, id) OVERRIDING SYSTEM VALUE
    SELECT path, min(path_id) FROM mains m
    WHERE NOT EXISTS (SELECT FROM paths WHERE path = m.path) GROUP BY path;
    INSERT INTO paths (path) SELECT path FROM sessions EXCEPT SELECT path FROM paths;
    UPDATE paths p SET id = DEFAULT
    WHERE EXISTS (SELECT FROM paths WHERE id = p.id AND path < p.path);
    UPDATE mains m SET path_id = p.id FROM paths p WHERE p.path = m.path AND p.id <> m.path_id;

    UPDATE paths p SET (version, group_count, led) = (c.version, c.group_count, c.led)
    FROM (SELECT p.path, greatest(p.version, max(o.version)) AS version,
                 coalesce(sum(o.n), 0) AS group_count,
                 coalesce(jsonb_object_agg(s.id, o.n) FILTER (WHERE s.id IS NOT NULL), '{}') AS led
          FROM paths p
          LEFT JOIN (SELECT path, owner, count(*) AS n, max(version) AS version
                     FROM mains GROUP BY path, owner) o ON o.path = p.path
          LEFT JOIN sessions s ON s.id = o.owner AND s.ended IS NULL
          GROUP BY p.path) c
    WHERE c.path = p.path
      AND (p.version, p.group_count, p.led) <> (c.version, c.group_count, c.led);
END $$;

-- It reads whole tables, perhaps without statistics, so it needs other plans than the calls do.
CREATE OR REPLACE FUNCTION repair_tables() RETURNS void LANGUAGE plpgsql
SET enable_seqscan = on SET enable_hashjoin = on SET enable_nestloop = off SET jit = off AS $$
BEGIN
    PERFORM advance_sequences();
    WITH gone AS (DELETE FROM guards g WHERE NOT EXISTS (SELECT FROM mains WHERE id = g.group_id)
                  RETURNING group_id)
    DELETE FROM history WHERE group_id = ANY (ARRAY(SELECT group_id FROM gone));
    DELETE FROM history WHERE group_id > (SELECT coalesce(max(id), 0) FROM mains);
    DELETE FROM candidates c WHERE NOT EXISTS (SELECT FROM mains WHERE id = c.group_id);
    INSERT INTO guards (group_id)
    SELECT id FROM mains m WHERE NOT EXISTS (SELECT FROM guards WHERE group_id = m.id);

    -- Each owner needs a candidate, and each candidate a session. A live node reports its real
    -- standing next, and work_off() hands on the groups of an ended session in batches.
    INSERT INTO candidates (group_id, session, since, highest_epoch, period_ms, feed_timeout_ms,
                            priority, standing)
    SELECT o.id, o.owner, now(), 0, 0, 0, 0, 'leaving'
    FROM (SELECT id, owner FROM mains UNION ALL SELECT group_id, owner FROM guards) o
    WHERE o.owner IS NOT NULL
      AND NOT EXISTS (SELECT FROM candidates WHERE group_id = o.id AND session = o.owner)
    ON CONFLICT DO NOTHING;
    INSERT INTO sessions (id, path, name, host, program_version, started_at, lease_ms,
                          lease_expires_at, ended, ended_at, ended_detail)
    SELECT c.session, min(m.path), 'unknown', '', '', now(), 0, now(), 'lease_expired', now(),
           'its session was deleted from the database'
    FROM candidates c JOIN mains m ON m.id = c.group_id
    WHERE NOT EXISTS (SELECT FROM sessions WHERE id = c.session)
    GROUP BY c.session;
    PERFORM repair_paths();
END $$;
