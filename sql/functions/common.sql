-- Pieces that the calls share. They rely on the search_path of the call that uses them.

CREATE OR REPLACE FUNCTION milliseconds(p_count bigint) RETURNS interval
LANGUAGE sql IMMUTABLE AS $$ SELECT p_count * interval '1 millisecond' $$;

CREATE OR REPLACE FUNCTION in_milliseconds(p_span interval) RETURNS bigint
LANGUAGE sql IMMUTABLE AS $$ SELECT (date_part('epoch', p_span) * 1000)::bigint $$;

CREATE OR REPLACE FUNCTION refusal(p_kind text, p_detail text) RETURNS json
LANGUAGE sql STABLE AS $$ SELECT json_build_object('error', p_kind, 'detail', p_detail) $$;

-- When a session's work stopped: p_ago_ms ago if its node or warden has said so, and in any case by
-- the end of its lease.
CREATE OR REPLACE FUNCTION stopped_at(p_lease_expires_at timestamptz, p_ago_ms bigint)
RETURNS timestamptz LANGUAGE sql AS $$
    SELECT least(clock_timestamp() - milliseconds(coalesce(p_ago_ms, 0)), p_lease_expires_at)
$$;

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

-- The channel of a path's notifications. Released nodes work it out themselves with md5(). A server
-- in FIPS mode refuses that, so they cannot run there, and any other hash will do.
CREATE OR REPLACE FUNCTION channel(p_path text) RETURNS text LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN 'pgbaton_' || md5(current_schema() || '/' || p_path);
EXCEPTION WHEN internal_error THEN
    RETURN 'pgbaton_' || to_hex(hashtextextended(current_schema() || '/' || p_path, 0));
END $$;

CREATE OR REPLACE FUNCTION listen_to(p_path text) RETURNS void
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    EXECUTE format('LISTEN %I', channel(p_path));
END $$;
