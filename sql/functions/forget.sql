-- Removing groups that have no candidates. The caller holds the path's lock.

CREATE OR REPLACE FUNCTION delete_groups(p_path text, p_groups bigint[]) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM history WHERE group_id = ANY (p_groups);
    DELETE FROM guards WHERE group_id = ANY (p_groups);
    DELETE FROM mains WHERE id = ANY (p_groups);
    UPDATE paths SET group_count = group_count - cardinality(p_groups) WHERE path = p_path;
END $$;

-- Empties a group, and hides it. Its main and guard stay for at least an hour: nodes read from them
-- that it is gone, and the guard keeps the epochs of a group that comes back above its old ones.
CREATE OR REPLACE FUNCTION hide_group(p_main mains, p_server server) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM delete_groups(p_main.path, ARRAY(
        SELECT id FROM mains
        WHERE path_id = p_main.path_id AND forgotten_at < now() - interval '1 hour' LIMIT 400));
    DELETE FROM history WHERE group_id = p_main.id;
    DELETE FROM once_keys WHERE path = p_main.path AND group_name = p_main.name;
    DELETE FROM schedules WHERE path = p_main.path AND group_name = p_main.name;
    UPDATE guards SET mark = NULL, behind_ms = NULL WHERE group_id = p_main.id;
    UPDATE mains SET forgotten_at = now(), settings = NULL, pinned_to = NULL, pinned_until = NULL
    WHERE id = p_main.id;
    PERFORM elect(p_main.path, p_server, ARRAY[p_main.id], p_changed => ARRAY[p_main.id]);
END $$;

-- The owner of a guard is always a candidate, so a group without any has no work running.
CREATE OR REPLACE FUNCTION forget(request jsonb) RETURNS json LANGUAGE plpgsql
SET search_path FROM CURRENT SET plan_cache_mode = force_generic_plan SET enable_seqscan = off
SET enable_bitmapscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off AS $$
DECLARE
    v_server server := begin_call(request);
    v_main mains;
    v_candidates text;
BEGIN
    PERFORM lock_path(request->>'path');
    v_main := find_group(request);
    IF v_main.id IS NULL THEN
        RETURN no_such_group(request);
    END IF;
    SELECT string_agg(c->>'id' || CASE WHEN c->>'lease_left_ms' = '0'
                                       THEN ' (expired; any running node removes it)' ELSE '' END,
                      ', ')
    INTO v_candidates FROM json_array_elements(describe_candidates(v_main)) c;
    IF v_candidates IS NOT NULL THEN
        RETURN refusal('conflict', format('"%s" still has candidates: %s', v_main.name,
                                          left(v_candidates, 200)));
    END IF;
    -- This drops what ended sessions have left, and writes the last row of the history.
    PERFORM elect(v_main.path, v_server, ARRAY[v_main.id]);
    PERFORM hide_group(v_main, v_server);
    RETURN json_build_object('group', v_main.name, 'forgotten', true);
END $$;
