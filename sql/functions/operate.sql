-- What operators, and `run --once`, ask for. None of it touches a guard that has an owner.

-- Says why a handover found no candidate to take the group.
CREATE OR REPLACE FUNCTION no_taker(p_main mains, p_to text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    v_candidate json := (SELECT c FROM json_array_elements(describe_candidates(p_main)) c
                         WHERE c->>'id' = p_to LIMIT 1);
BEGIN
    IF p_to IS NULL THEN
        RETURN format('no other candidate of "%s" is live, ready and not drained', p_main.name);
    END IF;
    RETURN format('"%s" cannot take "%s": it is %s', p_to, p_main.name, CASE
        WHEN v_candidate IS NULL THEN 'not a candidate'
        WHEN (v_candidate->>'drained')::boolean THEN 'drained'
        WHEN NOT (v_candidate->>'eligible')::boolean THEN 'not eligible'
        WHEN NOT (v_candidate->>'ready')::boolean THEN 'not ready'
        ELSE 'not renewing its lease'
    END);
END $$;

-- A handover to the node that has main already succeeds, whatever `if_epoch` says: that is what
-- the caller of a repeated request finds. A pin does not hold it up, and goes with the group.
CREATE OR REPLACE FUNCTION handover(request jsonb) RETURNS json LANGUAGE plpgsql
SET search_path FROM CURRENT SET plan_cache_mode = force_generic_plan SET enable_seqscan = off
SET enable_bitmapscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off AS $$
DECLARE
    v_server server := begin_call(request);
    v_to text := request->>'to';
    v_main mains;
    v_epoch bigint;
    v_owner sessions;
BEGIN
    PERFORM lock_path(request->>'path');
    v_main := find_group(request);
    IF v_main.id IS NULL THEN
        RETURN no_such_group(request);
    END IF;
    SELECT epoch INTO v_epoch FROM guards WHERE group_id = v_main.id AND owner IS NOT NULL;
    SELECT * INTO v_owner FROM sessions WHERE id = v_main.owner AND ended IS NULL;

    IF v_to IS NULL OR v_to IS DISTINCT FROM v_owner.name THEN
        IF request->>'if_epoch' IS NOT NULL AND ((request->>'if_epoch')::bigint = v_epoch
            AND v_owner.id = (SELECT owner FROM guards WHERE group_id = v_main.id)) IS NOT TRUE
        THEN
            RETURN refusal('conflict', format('epoch %s does not lead "%s"; %s',
                request->>'if_epoch', v_main.name, CASE
                    WHEN v_epoch <> (request->>'if_epoch')::bigint THEN 'it is at ' || v_epoch
                    ELSE 'it has no leader now' END));
        END IF;
        UPDATE mains SET pinned_to = NULL WHERE id = v_main.id AND pinned_to IS NOT NULL;
        PERFORM elect(v_main.path, v_server, ARRAY[v_main.id], p_moving => ARRAY[v_main.id],
                      p_reason => 'handover', p_to => v_to);
        SELECT * INTO v_owner FROM sessions
        WHERE id = (SELECT owner FROM mains WHERE id = v_main.id);
        UPDATE mains SET pinned_to = coalesce(v_owner.name, v_main.pinned_to)
        WHERE id = v_main.id AND pin_in_force(v_main.pinned_to, v_main.pinned_until) IS NOT NULL;
        IF v_owner.id IS NULL OR v_owner.id = v_main.owner THEN
            RETURN refusal('conflict', no_taker(v_main, v_to));
        END IF;
    END IF;
    RETURN json_build_object('to', v_owner.name, 'session', v_owner.id, 'from_epoch', v_epoch,
                             'from_session', v_main.owner,
                             'from', (SELECT name FROM sessions WHERE id = v_main.owner),
                             'moved', v_owner.id IS DISTINCT FROM v_main.owner);
END $$;

CREATE OR REPLACE FUNCTION drain(request jsonb) RETURNS json LANGUAGE plpgsql
SET search_path FROM CURRENT SET plan_cache_mode = force_generic_plan SET enable_seqscan = off
SET enable_bitmapscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off AS $$
DECLARE
    v_server server := begin_call(request);
    v_path text := request->>'path';
    v_name text := request->>'id';
    v_drained boolean := (request->>'drained')::boolean;
    v_sessions bigint[];
BEGIN
    -- Without `drained` it only looks, so that waiting for a drain does not hold it up.
    IF v_drained IS NULL THEN
        v_drained := EXISTS (SELECT FROM drains WHERE path = v_path AND name = v_name);
    ELSE
        PERFORM lock_path(v_path);
        IF v_drained THEN
            INSERT INTO drains VALUES (v_path, v_name) ON CONFLICT DO NOTHING;
        ELSE
            DELETE FROM drains WHERE path = v_path AND name = v_name;
        END IF;
        IF FOUND THEN
            UPDATE sessions SET resumed_at = clock_timestamp()
            WHERE path = v_path AND name = v_name AND NOT v_drained;
            PERFORM work_off(v_path, v_server);
            PERFORM announce(v_path, 0);
        END IF;
    END IF;
    v_sessions := ARRAY(SELECT id FROM sessions
                        WHERE path = v_path AND name = v_name AND ended IS NULL);
    RETURN json_build_object(
        'id', v_name, 'drained', v_drained, 'live', v_sessions <> '{}',
        'closing', ARRAY(SELECT unnest(names)
                         FROM closing_groups((SELECT p FROM paths p WHERE path = v_path))
                         WHERE session = ANY (v_sessions) ORDER BY 1 LIMIT 5),
        'guards_held', (SELECT count(*) FROM candidates c
                        WHERE session = ANY (v_sessions)
                          AND session = (SELECT owner FROM guards WHERE group_id = c.group_id)));
END $$;

CREATE OR REPLACE FUNCTION once_check(request jsonb) RETURNS json
LANGUAGE plpgsql STABLE SET search_path FROM CURRENT AS $$
BEGIN
    RETURN json_build_object('recorded', EXISTS (
        SELECT FROM once_keys WHERE path = request->>'path' AND group_name = request->>'group'
                                AND key = request->>'key'));
END $$;

-- Needs no proof of leadership: the work was done, even if its epoch has ended since.
CREATE OR REPLACE FUNCTION once_record(request jsonb) RETURNS json
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    v_path text := request->>'path';
    v_group text := request->>'group';
BEGIN
    INSERT INTO once_keys
    VALUES (v_path, v_group, request->>'key', (request->>'epoch')::bigint, now())
    ON CONFLICT DO NOTHING;
    DELETE FROM once_keys
    WHERE path = v_path AND group_name = v_group
      AND key = ANY (ARRAY(SELECT key FROM once_keys WHERE path = v_path AND group_name = v_group
                           ORDER BY epoch DESC, recorded_at DESC OFFSET 1000));
    RETURN '{"recorded": true}';
END $$;
