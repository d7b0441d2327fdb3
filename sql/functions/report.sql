-- The call by which a node joins, yields, frees guards and leaves.

-- Forgets groups that nobody has stood for lately, to make room. The hour keeps the epochs of a
-- group that comes back above its old ones.
CREATE OR REPLACE FUNCTION prune_groups(p_path text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    v_unused bigint[] := ARRAY(
        SELECT m.id
        FROM mains m, LATERAL (SELECT since FROM guards WHERE group_id = m.id OFFSET 0) g
        WHERE m.path = p_path AND m.owner IS NULL
          AND coalesce(g.since < now() - interval '1 hour', true)
          AND (SELECT true FROM candidates WHERE group_id = m.id LIMIT 1) IS NULL
        LIMIT 400);
BEGIN
    DELETE FROM history WHERE group_id = ANY (v_unused);
    DELETE FROM guards WHERE group_id = ANY (v_unused);
    DELETE FROM mains WHERE id = ANY (v_unused);
    UPDATE paths SET group_count = group_count - cardinality(v_unused) WHERE path = p_path;
END $$;

-- Makes the groups of p_names that do not exist, as far as the limit allows, and returns them.
CREATE OR REPLACE FUNCTION create_groups(p_path text, p_names text[]) RETURNS bigint[]
LANGUAGE plpgsql AS $$
DECLARE
    v_limit CONSTANT integer := 100000;
    v_missing text[] := ARRAY(
        SELECT n FROM unnest(p_names) n
        WHERE (SELECT id FROM mains WHERE path = p_path AND name = n) IS NULL);
    v_path paths;
    v_created bigint[];
BEGIN
    IF v_missing = '{}' THEN
        RETURN '{}';
    END IF;
    IF (SELECT group_count FROM paths WHERE path = p_path) + cardinality(v_missing) > v_limit THEN
        PERFORM prune_groups(p_path);
    END IF;
    SELECT * INTO STRICT v_path FROM paths WHERE path = p_path;
    WITH made AS (
        INSERT INTO mains (path_id, path, name)
        SELECT v_path.id, p_path, unnest(v_missing[:v_limit - v_path.group_count])
        RETURNING id)
    SELECT coalesce(array_agg(id), '{}') INTO v_created FROM made;
    INSERT INTO guards (group_id) SELECT unnest(v_created);
    UPDATE paths SET group_count = group_count + cardinality(v_created) WHERE path = p_path;
    RETURN v_created;
END $$;

-- Each claim states the node's whole standing in one group, so repeating it is harmless. A call
-- that a later one has overtaken does nothing, and a guard is freed only in the epoch named.
CREATE OR REPLACE FUNCTION report(request jsonb) RETURNS json LANGUAGE plpgsql
SET search_path FROM CURRENT SET plan_cache_mode = force_generic_plan SET enable_seqscan = off
SET enable_bitmapscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off AS $$
DECLARE
    v_server server := begin_call(request);
    v_path text := request->>'path';
    v_session bigint := (request->>'session')::bigint;
    v_claim record;
    v_group bigint;
    v_groups bigint[] := '{}';
    v_changed bigint[];
    v_reread bigint[] := '{}';
    v_yielded bigint[] := '{}';
    v_rejected text[];
BEGIN
    PERFORM lock_path(v_path);
    UPDATE sessions SET last_call = (request->>'call')::bigint
    WHERE id = v_session AND ended IS NULL AND last_call < (request->>'call')::bigint;
    IF NOT FOUND THEN
        RETURN reply(request, v_server);
    END IF;

    v_changed := create_groups(v_path, ARRAY(
        SELECT c->>'name' FROM jsonb_array_elements(request->'claims') c
        WHERE c->>'standing' <> 'leaving'));
    FOR v_claim IN
        SELECT * FROM jsonb_to_recordset(request->'claims') AS c (
            name text, standing text, priority integer, period_ms bigint, feed_timeout_ms bigint,
            settings integer, highest_epoch bigint, fed_ms bigint, idle_ms bigint, reread boolean,
            yield boolean, free bigint, reason text, detail text, mark text, behind_ms bigint)
    LOOP
        SELECT id INTO v_group FROM mains WHERE path = v_path AND name = v_claim.name;
        IF NOT FOUND THEN
            IF v_claim.standing <> 'leaving' THEN
                v_rejected := v_rejected || v_claim.name;
            END IF;
            CONTINUE;
        END IF;
        v_groups := v_groups || v_group;

        INSERT INTO candidates (group_id, session, since, highest_epoch, period_ms,
                                feed_timeout_ms, fed_since, idle_since, priority, standing,
                                settings)
        VALUES (v_group, v_session, clock_timestamp(), coalesce(v_claim.highest_epoch, 0),
                coalesce(v_claim.period_ms, 0), coalesce(v_claim.feed_timeout_ms, 0),
                now() - milliseconds(v_claim.fed_ms), now() - milliseconds(v_claim.idle_ms),
                coalesce(v_claim.priority, 0), v_claim.standing,
                request->'settings'->v_claim.settings)
        ON CONFLICT (group_id, session) DO UPDATE
        SET (highest_epoch, period_ms, feed_timeout_ms, fed_since, idle_since, priority, standing,
             settings) =
            (excluded.highest_epoch, excluded.period_ms, excluded.feed_timeout_ms,
             excluded.fed_since, excluded.idle_since, excluded.priority, excluded.standing,
             excluded.settings);

        IF v_claim.free IS NOT NULL THEN
            PERFORM FROM guards
            WHERE group_id = v_group AND owner = v_session AND epoch = v_claim.free;
            IF FOUND THEN
                PERFORM vacate_guards(ARRAY[v_group], v_claim.reason, v_claim.detail,
                                      v_claim.mark, v_claim.behind_ms);
                v_changed := v_changed || v_group;
            END IF;
        END IF;
        IF v_claim.yield THEN
            PERFORM FROM mains WHERE id = v_group AND owner = v_session;
            IF FOUND THEN
                v_yielded := v_yielded || v_group;
            END IF;
        END IF;
        IF v_claim.reread THEN
            v_reread := v_reread || v_group;
        END IF;
    END LOOP;

    PERFORM elect(v_path, v_server, v_groups, v_changed, v_reread, v_yielded, 'feed_timeout');
    RETURN reply(request, v_server, p_rejected => v_rejected);
END $$;
