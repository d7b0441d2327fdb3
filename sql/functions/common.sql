-- Pieces that the calls share. They rely on the search_path of the call that uses them.

CREATE OR REPLACE FUNCTION milliseconds(p_count bigint) RETURNS interval
LANGUAGE sql IMMUTABLE AS $$ SELECT p_count * interval '1 millisecond' $$;

CREATE OR REPLACE FUNCTION in_milliseconds(p_span interval) RETURNS bigint
LANGUAGE sql IMMUTABLE AS $$ SELECT (date_part('epoch', p_span) * 1000)::bigint $$;

CREATE OR REPLACE FUNCTION refusal(p_kind text, p_detail text) RETURNS json
LANGUAGE sql STABLE AS $$ SELECT json_build_object('error', p_kind, 'detail', p_detail) $$;

-- An id that no other server has had. It does not use random(), which a pooled backend's previous
-- client may have seeded.
CREATE OR REPLACE FUNCTION new_server_id() RETURNS bigint LANGUAGE sql AS $$
    SELECT ('x' || left(md5(concat(clock_timestamp(), pg_backend_pid(),
                                   pg_postmaster_start_time())), 13))::bit(52)::bigint + 1
$$;

-- Starts every call of a node: bounds its waits for locks, and notices a new server.
--
-- A new server may have lost a grant. Its owner was last renewed before this server took commits,
-- and stops within its lease of that; so no guard is granted for the longest lease on record.
CREATE OR REPLACE FUNCTION begin_call(p_request jsonb) RETURNS server LANGUAGE plpgsql AS $$
DECLARE
    v_lease_ms integer := coalesce((p_request->>'lease_ms')::integer, 10000);
    v_server server;
BEGIN
    PERFORM set_config('lock_timeout', (v_lease_ms / 5)::text, true);
    SELECT * INTO v_server FROM server
    WHERE started_at = pg_postmaster_start_time() AND table_oid = tableoid;
    IF NOT FOUND THEN
        INSERT INTO server AS s (started_at, table_oid, id, quiet_ms)
        SELECT pg_postmaster_start_time(), 'server'::regclass, new_server_id(),
               greatest(max(lease_ms), v_lease_ms)
        FROM sessions
        ON CONFLICT (only_row) DO UPDATE
        SET (started_at, table_oid, id, quiet_ms) =
            (excluded.started_at, excluded.table_oid, excluded.id, excluded.quiet_ms)
        WHERE (s.started_at, s.table_oid) <> (excluded.started_at, excluded.table_oid);
        SELECT * INTO STRICT v_server FROM server;
    END IF;
    RETURN v_server;
END $$;

-- Held until commit by whatever changes a path's candidates, mains or guards. So versions rise in
-- commit order, and the statements that follow it see all earlier changes.
CREATE OR REPLACE FUNCTION lock_path(p_path text, p_wait boolean DEFAULT true) RETURNS boolean
LANGUAGE plpgsql AS $$
BEGIN
    IF NOT p_wait THEN
        RETURN pg_try_advisory_xact_lock('paths'::regclass::integer, hashtext(p_path));
    END IF;
    PERFORM pg_advisory_xact_lock('paths'::regclass::integer, hashtext(p_path));
    RETURN true;
END $$;

-- Tells the path's nodes its new version, or (0) that there is work for settle().
CREATE OR REPLACE FUNCTION announce(p_path text, p_version bigint) RETURNS void LANGUAGE sql AS $$
    SELECT pg_notify('pgbaton_' || md5(current_schema() || '/' || p_path), p_version::text)
$$;
