-- Pins. A pin only narrows who may own a main, so it cannot add a leader.

-- The name that a group is pinned to now, or null.
CREATE OR REPLACE FUNCTION pin_in_force(p_to text, p_until timestamptz) RETURNS text
LANGUAGE sql STABLE AS $$ SELECT CASE WHEN p_until IS NULL OR p_until > now() THEN p_to END $$;

-- Pins a group to the name `to`, by default that of the owner of its main, for `for_ms` if given.
CREATE OR REPLACE FUNCTION pin(request jsonb) RETURNS json LANGUAGE plpgsql
SET search_path FROM CURRENT SET plan_cache_mode = force_generic_plan SET enable_seqscan = off
SET enable_bitmapscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off AS $$
DECLARE
    v_server server := begin_call(request);
    v_main mains;
    v_to text;
BEGIN
    PERFORM lock_path(request->>'path');
    v_main := find_group(request);
    IF v_main.id IS NULL THEN
        RETURN no_such_group(request);
    END IF;
    v_to := coalesce(request->>'to',
                     (SELECT name FROM sessions WHERE id = v_main.owner AND ended IS NULL));
    IF v_to IS NULL THEN
        RETURN refusal('conflict', format('"%s" has no leader to pin it to; name a node',
                                          v_main.name));
    END IF;
    UPDATE mains
    SET pinned_to = v_to, pinned_until = now() + milliseconds((request->>'for_ms')::bigint)
    WHERE id = v_main.id;
    PERFORM elect(v_main.path, v_server, ARRAY[v_main.id]);
    RETURN describe_group(find_group(request));
END $$;

CREATE OR REPLACE FUNCTION unpin(request jsonb) RETURNS json LANGUAGE plpgsql
SET search_path FROM CURRENT SET plan_cache_mode = force_generic_plan SET enable_seqscan = off
SET enable_bitmapscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off AS $$
DECLARE
    v_server server := begin_call(request);
    v_main mains;
BEGIN
    PERFORM lock_path(request->>'path');
    v_main := find_group(request);
    IF v_main.id IS NULL THEN
        RETURN no_such_group(request);
    END IF;
    UPDATE mains SET pinned_to = NULL, pinned_until = least(pinned_until, now())
    WHERE id = v_main.id AND pinned_to IS NOT NULL;
    PERFORM elect(v_main.path, v_server, ARRAY[v_main.id]);
    RETURN describe_group(find_group(request));
END $$;
