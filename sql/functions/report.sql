-- The call by which a node joins, yields, frees guards and leaves.

-- Deletes groups that nobody has stood for lately, to make room. The hour keeps the epochs of a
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
    PERFORM delete_groups(p_path, v_unused);
END $$;

-- Makes the groups of p_names that do not exist, as far as the limit allows, and returns them.
-- p_settings has their settings, in the same order.
CREATE OR REPLACE FUNCTION create_groups(p_path text, p_names text[],
                                         p_settings jsonb[] DEFAULT NULL)
RETURNS bigint[] LANGUAGE plpgsql AS $$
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
        INSERT INTO mains (path_id, path, name, settings)
        SELECT v_path.id, p_path, n, p_settings[array_position(p_names, n)]
        FROM unnest(v_missing[:v_limit - v_path.group_count]) n
        RETURNING id)
    SELECT coalesce(array_agg(id), '{}') INTO v_created FROM made;
    INSERT INTO guards (group_id) SELECT unnest(v_created);
    UPDATE paths SET group_count = group_count + cardinality(v_created) WHERE path = p_path;
    RETURN v_created;
END $$;

-- Makes the groups that a report's claims join. Clients drop "." and ".." from the path of a URL,
-- so no group gets such a name, unless the node has seen it led and the database has lost it.
CREATE OR REPLACE FUNCTION create_claimed_groups(p_request jsonb) RETURNS bigint[]
LANGUAGE plpgsql AS $$
DECLARE
    v_names text[];
    v_settings jsonb[];
BEGIN
    SELECT array_agg(name), array_agg((p_request->'settings'->settings) - 'priority')
    INTO v_names, v_settings
    FROM jsonb_to_recordset(p_request->'claims')
         AS c (name text, standing text, settings integer, highest_epoch bigint)
    WHERE standing <> 'leaving' AND (name NOT IN ('.', '..') OR highest_epoch > 0);
    RETURN create_groups(p_request->>'path', v_names, v_settings);
END $$;

-- Keeps a candidate's settings as the group's last, if they are new for that candidate. If it has
-- only just joined, the result has the old values of those that differ; otherwise it is null.
CREATE OR REPLACE FUNCTION keep_settings(p_main mains, p_session bigint, p_settings jsonb)
RETURNS json[] LANGUAGE plpgsql AS $$
DECLARE
    v_candidate candidates := (SELECT c FROM candidates c
                               WHERE group_id = p_main.id AND session = p_session);
BEGIN
    IF (v_candidate.settings - 'priority') IS DISTINCT FROM p_settings THEN
        UPDATE mains SET settings = p_settings WHERE id = p_main.id;
    END IF;
    IF v_candidate.session IS NOT NULL OR p_main.settings IS NULL THEN
        RETURN NULL;
    END IF;
    RETURN ARRAY(SELECT json_build_object('name', p_main.name, 'was', json_object_agg(key, value))
                 FROM jsonb_each(whole_settings(p_main.settings))
                 WHERE value IS DISTINCT FROM whole_settings(p_settings)->key
                 HAVING count(*) > 0);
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
    v_main mains;
    v_settings jsonb;
    v_groups bigint[] := '{}';
    v_changed bigint[];
    v_reread bigint[] := '{}';
    v_yielded bigint[] := '{}';
    v_rejected text[];
    v_settings_changed json[];
BEGIN
    PERFORM lock_path(v_path);
    UPDATE sessions SET last_call = (request->>'call')::bigint, stopping = request ? 'stopping'
    WHERE id = v_session AND ended IS NULL AND last_call < (request->>'call')::bigint;
    IF NOT FOUND THEN
        RETURN reply(request, v_server);
    END IF;

    request := request || jsonb_build_object('settings', shorten_settings(request->'settings'));
    v_changed := create_claimed_groups(request);
    FOR v_claim IN
        SELECT * FROM jsonb_to_recordset(request->'claims') AS c (
            name text, standing text, priority integer, period_ms bigint, feed_timeout_ms bigint,
            settings integer, highest_epoch bigint, fed_ms bigint, idle_ms bigint, reread boolean,
            yield boolean, free bigint, reason text, detail text, mark text, behind_ms bigint,
            stopped_ms bigint, probes text, rebalance_after_ms bigint)
    LOOP
        SELECT * INTO v_main FROM mains WHERE path = v_path AND name = v_claim.name;
        IF NOT FOUND THEN
            IF v_claim.standing <> 'leaving' THEN
                v_rejected := v_rejected || v_claim.name;
            END IF;
            CONTINUE;
        END IF;
        v_groups := v_groups || v_main.id;
        IF v_claim.standing <> 'leaving' AND v_main.forgotten_at IS NOT NULL THEN
            UPDATE mains SET forgotten_at = NULL WHERE id = v_main.id;
            v_changed := v_changed || v_main.id;
        END IF;
        IF v_claim.rebalance_after_ms IS NOT NULL AND NOT v_main.rebalances THEN
            UPDATE mains SET rebalances = true WHERE id = v_main.id;
            UPDATE paths SET rebalance_at = now() WHERE path = v_path AND rebalance_at IS NULL;
        END IF;
        v_settings := request->'settings'->v_claim.settings;
        IF v_claim.standing <> 'leaving'
           AND v_settings - 'priority' <> coalesce(v_main.settings, 'null') THEN
            v_settings_changed := v_settings_changed
                                  || keep_settings(v_main, v_session, v_settings - 'priority');
        END IF;

        INSERT INTO candidates (group_id, session, since, highest_epoch, period_ms,
                                feed_timeout_ms, fed_since, idle_since, priority, standing,
                                settings, probes, rebalance_after_ms)
        VALUES (v_main.id, v_session, clock_timestamp(), coalesce(v_claim.highest_epoch, 0),
                coalesce(v_claim.period_ms, 0), coalesce(v_claim.feed_timeout_ms, 0),
                now() - milliseconds(v_claim.fed_ms), now() - milliseconds(v_claim.idle_ms),
                coalesce(v_claim.priority, 0), v_claim.standing, v_settings,
                v_claim.probes::jsonb, v_claim.rebalance_after_ms)
        ON CONFLICT (group_id, session) DO UPDATE
        SET (highest_epoch, period_ms, feed_timeout_ms, fed_since, idle_since, priority, standing,
             settings, probes, rebalance_after_ms) =
            (excluded.highest_epoch, excluded.period_ms, excluded.feed_timeout_ms,
             excluded.fed_since, excluded.idle_since, excluded.priority, excluded.standing,
             excluded.settings, excluded.probes, excluded.rebalance_after_ms),
            standing_since = CASE WHEN candidates.standing = excluded.standing
                                  THEN candidates.standing_since ELSE excluded.since END;

        IF v_claim.free IS NOT NULL THEN
            PERFORM FROM guards
            WHERE group_id = v_main.id AND owner = v_session AND epoch = v_claim.free;
            IF FOUND THEN
                PERFORM vacate_guards(ARRAY[v_main.id], v_claim.reason, v_claim.detail,
                                      v_claim.mark, v_claim.behind_ms, v_claim.stopped_ms);
                v_changed := v_changed || v_main.id;
                IF v_claim.reason = 'unhealthy' THEN
                    UPDATE candidates SET unhealthy_at = now()
                    WHERE group_id = v_main.id AND session = v_session;
                END IF;
            END IF;
        END IF;
        IF v_claim.yield THEN
            PERFORM FROM mains WHERE id = v_main.id AND owner = v_session;
            IF FOUND THEN
                v_yielded := v_yielded || v_main.id;
            END IF;
        END IF;
        IF v_claim.reread THEN
            v_reread := v_reread || v_main.id;
        END IF;
    END LOOP;

    PERFORM elect(v_path, v_server, v_groups, v_changed, v_reread, v_yielded, 'feed_timeout');
    RETURN reply(request, v_server, p_rejected => v_rejected,
                 p_settings_changed => v_settings_changed);
END $$;
