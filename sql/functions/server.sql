-- Noticing that commits may have been lost, and recovering from it.
--
-- A restart, a failover, a restored dump and a change to the tables by hand all count as a new
-- server. It may have lost a grant. The owner of that grant was last renewed before this server
-- took commits, and stops within its lease of that; so no guard is granted for the longest lease on
-- record, the quiet period.

-- The row of `server`, or null unless this server wrote it. A row that was restored or edited has
-- another xmin than the one that it names.
CREATE OR REPLACE FUNCTION known_server() RETURNS server LANGUAGE plpgsql AS $$
BEGIN
    RETURN (SELECT s FROM server s WHERE started_at = pg_postmaster_start_time()
                                     AND table_oid = tableoid AND written_by = xmin::text::bigint);
END $$;

-- An id that no other server has had. It does not use random(), which a pooled backend's previous
-- client may have seeded.
CREATE OR REPLACE FUNCTION new_server_id() RETURNS bigint LANGUAGE sql AS $$
    SELECT (hashtextextended(concat(clock_timestamp(), pg_backend_pid(),
                                    pg_postmaster_start_time()), 0) & (1::bigint << 52) - 1) + 1
$$;

-- The xmin of the rows that this transaction writes.
CREATE OR REPLACE FUNCTION own_xmin() RETURNS bigint
LANGUAGE sql AS $$ SELECT txid_current() % (1::bigint << 32) $$;

CREATE OR REPLACE FUNCTION begin_server(p_request jsonb, p_lease_ms integer) RETURNS server
LANGUAGE plpgsql AS $$
DECLARE
    v_server server;
    v_quiet_ms integer;
BEGIN
    PERFORM pg_advisory_xact_lock('server'::regclass::integer, 0);
    v_server := known_server();
    IF v_server.id IS NOT NULL THEN
        RETURN v_server;
    END IF;

    DELETE FROM server RETURNING * INTO v_server;
    IF v_server.started_at = pg_postmaster_start_time()
       OR v_server.id = 0 AND v_server.quiet_ms > 0 THEN
        v_quiet_ms := v_server.quiet_ms; -- note_outside_change() may have left a lease here
    END IF;
    -- Only a schema that was just installed, and that no node comes to from another, needs no wait.
    IF (v_server.id = 0 AND v_quiet_ms = 0 AND NOT EXISTS (SELECT FROM paths)
        AND coalesce((p_request->>'server')::bigint, 0) = 0) IS NOT TRUE THEN
        v_quiet_ms := greatest(v_quiet_ms, p_lease_ms, (SELECT max(lease_ms) FROM sessions));
        PERFORM repair_tables();
    END IF;
    INSERT INTO server (started_at, table_oid, id, quiet_ms, written_by, noticed_at)
    VALUES (pg_postmaster_start_time(), 'server'::regclass, new_server_id(), v_quiet_ms, own_xmin(),
            clock_timestamp())
    RETURNING * INTO v_server;
    PERFORM quieten_paths(v_server.id);
    RETURN v_server;
END $$;

-- Starts every call of a node: bounds its waits for locks, and notices a new server. In the row
-- that it returns, `quiet_ms` is also above 0 while only the caller's path is quiet.
CREATE OR REPLACE FUNCTION begin_call(p_request jsonb) RETURNS server LANGUAGE plpgsql AS $$
DECLARE
    v_lease_ms integer := coalesce((p_request->>'lease_ms')::integer, 10000);
    v_server server;
BEGIN
    PERFORM set_config('lock_timeout', (v_lease_ms / 5)::text, true);
    v_server := known_server();
    IF v_server.id IS NULL THEN
        v_server := begin_server(p_request, v_lease_ms);
    END IF;
    IF (SELECT quiet_ms FROM paths WHERE path = p_request->>'path') IS NOT NULL THEN
        v_server.quiet_ms := greatest(v_server.quiet_ms, 1);
    END IF;
    RETURN v_server;
END $$;

-- Makes the next call begin a new server. It runs before the change, so it can still save the
-- longest lease from sessions that are about to be deleted.
CREATE OR REPLACE FUNCTION note_outside_change() RETURNS trigger
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    UPDATE server
    SET id = 0, written_by = NULL,
        quiet_ms = greatest(quiet_ms, 1, (SELECT max(lease_ms) FROM sessions));
    RETURN NULL;
END $$;

-- Our own functions are told from anybody else's statements by their search_path. A beat sets none
-- of the columns named here, so it pays nothing for this.
DO $$
DECLARE
    v_table regclass;
    v_events text;
BEGIN
    FOR v_table, v_events IN VALUES
        ('paths', 'INSERT OR UPDATE OF path, id OR '), ('mains', 'INSERT OR UPDATE OR '),
        ('guards', 'INSERT OR UPDATE OR '), ('candidates', ''),
        ('sessions', 'INSERT OR UPDATE OF id, path, lease_ms, ended OR ')
    LOOP
        CONTINUE WHEN EXISTS (SELECT FROM pg_trigger
                              WHERE tgrelid = v_table AND tgname = 'outside_change');
        EXECUTE format('CREATE TRIGGER outside_change BEFORE %s DELETE OR TRUNCATE ON %s '
                       'WHEN (current_setting(''search_path'') NOT LIKE ''%%, pg_temp'') '
                       'EXECUTE FUNCTION note_outside_change()', v_events, v_table);
        EXECUTE format('ALTER TABLE %s ENABLE ALWAYS TRIGGER outside_change', v_table);
    END LOOP;
END $$;
