-- Names the backends that hold up calls on the schema that is first on the search_path, or returns
-- no row. It is a plain query that touches none of our tables, so it works while they are locked,
-- and with any version of the schema. The server hides the age of another role's transaction, so
-- such a one is named however new it is, unless it is a node's. Any other is named once it is
-- older than lock_timeout.
WITH ours AS (
    SELECT l.pid, l.granted, l.mode, l.locktype, c.relname
    FROM pg_locks l JOIN pg_class c ON c.oid = coalesce(l.relation, l.classid)
    WHERE l.database = (SELECT oid FROM pg_database WHERE datname = current_database())
      AND c.relnamespace = (SELECT oid FROM pg_namespace WHERE nspname = current_schema())
      AND c.relkind = 'r'
), suspects AS (
    -- Readers, VACUUM and fenced transactions stop no call by themselves.
    SELECT pid, relname, mode FROM ours
    WHERE granted AND mode NOT IN ('AccessShareLock', 'ShareUpdateExclusiveLock')
      AND NOT (relname = 'guards' AND (mode = 'RowShareLock' OR locktype = 'advisory'))
    UNION ALL
    -- But calls queue behind a command that waits for one of those.
    SELECT unnest(pg_blocking_pids(pid)), relname, 'a lock that pid ' || pid || ' waits for'
    FROM ours
    WHERE NOT granted AND locktype = 'relation'
      AND mode NOT IN ('AccessShareLock', 'RowShareLock', 'RowExclusiveLock',
                       'ShareUpdateExclusiveLock')
)
SELECT left(string_agg(text, '; ' ORDER BY pid), 300)
FROM (SELECT DISTINCT ON (s.pid) s.pid,
             format('%s holds %s on %s', CASE WHEN coalesce(s.pid, 0) = 0
                 THEN 'a prepared transaction'
                 ELSE format('pid %s (role %s, application %s)', s.pid, a.usename,
                             coalesce(nullif(a.application_name, ''), 'unnamed')) END,
                 s.mode, s.relname) AS text
      FROM suspects s LEFT JOIN pg_stat_activity a ON a.pid = s.pid
      WHERE coalesce(a.xact_start < clock_timestamp() - current_setting('lock_timeout')::interval,
                     a.application_name NOT LIKE 'pgbaton%', true)
        AND NOT EXISTS (SELECT FROM ours WHERE pid = s.pid AND NOT granted)
      ORDER BY s.pid, s.relname = 'server', s.relname, s.mode) named
HAVING count(*) > 0
