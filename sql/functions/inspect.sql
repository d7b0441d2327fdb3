-- What the commands and the HTTP API read. These write nothing.

CREATE OR REPLACE FUNCTION time_text(p_time timestamptz) RETURNS text LANGUAGE sql STABLE AS $$
    SELECT to_char(p_time AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.MS"Z"')
$$;

CREATE OR REPLACE FUNCTION no_such_group(p_request jsonb) RETURNS json LANGUAGE sql STABLE AS $$
    SELECT refusal('not_found', format('no node has joined a group named "%s"', p_request->>'group')
        || coalesce(' under path "' || nullif(p_request->>'path', '') || '"', ''))
$$;

CREATE OR REPLACE FUNCTION find_group(p_request jsonb) RETURNS mains LANGUAGE sql STABLE AS $$
    SELECT * FROM mains
    WHERE path = p_request->>'path' AND name = p_request->>'group' AND forgotten_at IS NULL
$$;

CREATE OR REPLACE FUNCTION session_names(p_sessions bigint[]) RETURNS text[]
LANGUAGE sql STABLE AS $$
    SELECT ARRAY(SELECT name FROM sessions WHERE id = ANY (p_sessions) ORDER BY name)
$$;

-- The time since a session's last beat.
CREATE OR REPLACE FUNCTION silent_ms(p_lease_expires_at timestamptz, p_lease_ms integer)
RETURNS bigint LANGUAGE sql AS $$
    SELECT greatest(in_milliseconds(clock_timestamp() - p_lease_expires_at) + p_lease_ms, 0)
$$;

CREATE OR REPLACE FUNCTION describe_candidates(p_main mains) RETURNS json
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (
        SELECT coalesce(json_agg(json_build_object(
            'id', s.name, 'host', s.host, 'url', s.url, 'session', s.id, 'priority', c.priority,
            'ready', c.standing = 'ready', 'eligible', c.standing <> 'ineligible',
            'standing', c.standing, 'stopping', s.stopping, 'probes', c.probes,
            'fed', c.fed_since IS NOT NULL, 'silent_ms', silent_ms(s.lease_expires_at, s.lease_ms),
            'drained', EXISTS (SELECT FROM drains WHERE path = s.path AND name = s.name),
            'full_window', coalesce(c.fed_since + milliseconds(c.period_ms) <= now(), false),
            'idle_ms', in_milliseconds(now() - c.idle_since),
            'lease_ms', s.lease_ms, 'ride_out_ms', s.ride_out_ms,
            'witnesses', CASE WHEN s.witnesses = '{}' THEN '{}' ELSE session_names(s.witnesses) END,
            'lease_left_ms', greatest(in_milliseconds(s.lease_expires_at - clock_timestamp()), 0),
            'since', time_text(c.since), 'settings', whole_settings(c.settings))
            ORDER BY s.name, s.id), '[]')
        FROM candidates c,
             LATERAL (SELECT * FROM sessions WHERE id = c.session AND ended IS NULL OFFSET 0) s
        WHERE c.group_id = p_main.id);
END $$;

-- The settings in which a group's candidates disagree. Priorities are meant to.
CREATE OR REPLACE FUNCTION differing_settings(p_group bigint) RETURNS text[]
LANGUAGE plpgsql STABLE AS $$
DECLARE
    v_kinds jsonb[] := ARRAY(
        SELECT DISTINCT c.settings - 'priority' FROM candidates c
        WHERE c.group_id = p_group AND c.settings IS NOT NULL
          AND (SELECT ended IS NULL FROM sessions WHERE id = c.session));
BEGIN
    IF cardinality(v_kinds) < 2 THEN
        RETURN '{}';
    END IF;
    RETURN ARRAY(SELECT key FROM unnest(v_kinds) kind, jsonb_each(whole_settings(kind))
                 GROUP BY key HAVING count(DISTINCT value) > 1 ORDER BY key);
END $$;

-- The session that the `leaders` view shows for a group; all null if there is none.
CREATE OR REPLACE FUNCTION leader_of(p_main mains, p_guard guards) RETURNS sessions
LANGUAGE sql STABLE AS $$
    SELECT * FROM sessions
    WHERE id = p_guard.owner AND p_guard.owner = p_main.owner AND ended IS NULL
      AND lease_expires_at > statement_timestamp()
$$;

CREATE OR REPLACE FUNCTION describe_group(p_main mains) RETURNS json LANGUAGE plpgsql STABLE AS $$
DECLARE
    v_guard guards := (SELECT g FROM guards g WHERE group_id = p_main.id);
    v_leader sessions := leader_of(p_main, v_guard);
BEGIN
    RETURN json_build_object(
        'group', p_main.name, 'leader_id', v_leader.name, 'leader_url', v_leader.url,
        'leader_epoch', CASE WHEN v_leader.id IS NOT NULL THEN v_guard.epoch END,
        'since', CASE WHEN v_leader.id IS NOT NULL THEN time_text(v_guard.since) END,
        'main', (SELECT json_build_object('id', name, 'url', url, 'session', id)
                 FROM sessions WHERE id = p_main.owner AND ended IS NULL),
        'guard', (SELECT json_build_object('id', name, 'url', url, 'session', id,
                                           'epoch', v_guard.epoch,
                                           'since', time_text(v_guard.since),
                                           'acknowledged', seen >= p_main.version,
                                           -- No node beats for a lease without reading a reply.
                                           'begun', seen >= p_main.version OR lease_expires_at
                                               > v_guard.since + milliseconds(2 * lease_ms))
                  FROM sessions WHERE id = v_guard.owner AND ended IS NULL),
        'blocked_by', p_main.blocked_by,
        'pin', CASE WHEN pin_in_force(p_main.pinned_to, p_main.pinned_until) IS NOT NULL THEN
            json_build_object('to', p_main.pinned_to, 'until', time_text(p_main.pinned_until)) END,
        'awaited', CASE WHEN p_main.owner IS NULL
                        THEN (SELECT missing_nodes(p) FROM paths p WHERE path = p_main.path)
                        ELSE '{}' END,
        'quiet_ms', greatest((SELECT quiet_ms FROM server WHERE only_row),
                             (SELECT quiet_ms FROM paths WHERE path = p_main.path), 0),
        'schedule', describe_schedule(p_main),
        'settings_differ', differing_settings(p_main.id),
        'journal', (SELECT describe_journal(j) FROM journals j
                    WHERE path = p_main.path AND group_name = p_main.name),
        'candidates', describe_candidates(p_main));
END $$;

CREATE OR REPLACE FUNCTION show_group(request jsonb) RETURNS json LANGUAGE plpgsql STABLE
SET search_path FROM CURRENT SET plan_cache_mode = force_generic_plan SET enable_seqscan = off
SET enable_bitmapscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off AS $$
DECLARE
    v_main mains := find_group(request);
BEGIN
    RETURN CASE WHEN v_main.id IS NULL THEN no_such_group(request) ELSE describe_group(v_main) END;
END $$;

CREATE OR REPLACE FUNCTION show_leader(request jsonb) RETURNS json LANGUAGE plpgsql STABLE
SET search_path FROM CURRENT SET plan_cache_mode = force_generic_plan SET enable_seqscan = off
SET enable_bitmapscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off AS $$
DECLARE
    v_main mains := find_group(request);
    v_guard guards := (SELECT g FROM guards g WHERE group_id = v_main.id);
    v_leader sessions := leader_of(v_main, v_guard);
BEGIN
    IF v_main.id IS NULL THEN
        RETURN no_such_group(request);
    END IF;
    RETURN json_build_object(
        'group', v_main.name, 'leader_id', v_leader.name, 'leader_url', v_leader.url,
        'leader_epoch', CASE WHEN v_leader.id IS NOT NULL THEN v_guard.epoch END,
        'since', CASE WHEN v_leader.id IS NOT NULL THEN time_text(v_guard.since) END,
        'lease_ms', v_leader.lease_ms,
        'settings', (SELECT whole_settings(settings) FROM candidates WHERE group_id = v_main.id
                     ORDER BY session = v_leader.id DESC, since DESC LIMIT 1));
END $$;

-- A name as a search compares it: in lower case, and without accents where the server can take
-- characters apart. The letters with a stroke, and the dotless i, have no parts.
CREATE OR REPLACE FUNCTION searchable(p_name text) RETURNS text LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF octet_length(p_name) > length(p_name) AND getdatabaseencoding() = 'UTF8'
       AND current_setting('server_version_num')::integer >= 130000 THEN
        p_name := regexp_replace("normalize"(p_name, 'NFD'),
                                 format('[%s-%s]', chr(768), chr(879)), '', 'g');
        p_name := translate(p_name, concat(chr(216), chr(248), chr(272), chr(273), chr(321),
                                           chr(322), chr(305)), 'ooddlli');
    END IF;
    RETURN lower(p_name COLLATE "default");
END $$;

-- A beat may be waiting behind this call. So it looks at a bounded stretch of groups, however few
-- of them match, and stops describing them once it has taken a tenth of the caller's lease.
CREATE OR REPLACE FUNCTION list_groups(request jsonb) RETURNS json LANGUAGE plpgsql STABLE
SET search_path FROM CURRENT SET plan_cache_mode = force_generic_plan SET enable_seqscan = off
SET enable_bitmapscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off AS $$
DECLARE
    v_limit integer := least(coalesce((request->>'limit')::integer, 100), 1000);
    v_search text := searchable(coalesce(request->>'search', ''));
    v_skip integer := coalesce((request->>'skip')::integer, 0);
    v_until timestamptz := clock_timestamp()
                           + milliseconds(coalesce((request->>'lease_ms')::integer, 10000) / 10);
    v_after text := coalesce(request->>'after', '');
    v_leaderless boolean := coalesce((request->>'leaderless')::boolean, false);
    v_live bigint[] := ARRAY(SELECT id FROM sessions WHERE path = request->>'path' AND ended IS NULL
                             AND lease_expires_at > statement_timestamp());
    v_counting boolean := coalesce((request->>'count')::boolean, false);
    v_stretch integer := CASE WHEN v_search <> '' OR v_leaderless OR v_counting OR v_skip > 0
                              THEN 2000 ELSE v_limit + 1 END;
    v_ids bigint[];
    v_id bigint;
    v_main mains;
    v_page json[] := '{}';
    v_next text;
BEGIN
    SELECT CASE WHEN count(*) = v_stretch THEN max(name) END,
           coalesce(array_agg(id ORDER BY name) FILTER (
               WHERE (v_search = '' OR strpos(searchable(name), v_search) > 0)
                 AND (NOT v_leaderless OR owner IS NULL OR owner <> ALL (v_live) OR owner
                      IS DISTINCT FROM (SELECT g.owner FROM guards g WHERE group_id = m.id))), '{}')
    INTO v_next, v_ids
    FROM (SELECT id, name, owner FROM mains
          WHERE path = request->>'path' AND name > v_after AND forgotten_at IS NULL
          ORDER BY name LIMIT v_stretch) m;
    v_ids := v_ids[v_skip + 1:];
    FOREACH v_id IN ARRAY v_ids LOOP
        EXIT WHEN v_counting;
        IF cardinality(v_page) = v_limit OR v_main.id IS NOT NULL AND clock_timestamp() > v_until
        THEN
            v_next := v_main.name;
            EXIT;
        END IF;
        SELECT * INTO v_main FROM mains WHERE id = v_id;
        v_page := v_page || describe_group(v_main);
    END LOOP;
    RETURN json_build_object(
        'groups', v_page, 'next', v_next,
        'count', CASE WHEN v_counting THEN cardinality(v_ids) ELSE cardinality(v_page) END,
        'total', coalesce((SELECT group_count - (SELECT count(*) FROM mains
                                                 WHERE path_id = p.id AND forgotten_at IS NOT NULL)
                           FROM paths p WHERE path = request->>'path'), 0));
END $$;

CREATE OR REPLACE FUNCTION list_history(request jsonb) RETURNS json
LANGUAGE plpgsql STABLE SET search_path FROM CURRENT AS $$
DECLARE
    v_main mains := find_group(request);
BEGIN
    IF v_main.id IS NULL THEN
        RETURN no_such_group(request);
    END IF;
    RETURN json_build_object('group', v_main.name, 'history', ARRAY(
        SELECT json_build_object('epoch', epoch, 'leader_id', leader_id,
                                 'started_at', time_text(started_at),
                                 'ended_at', time_text(ended_at), 'reason', reason,
                                 'detail', detail)
        FROM (SELECT epoch, leader_id, started_at, ended_at, reason, detail
              FROM history WHERE group_id = v_main.id
              UNION ALL
              -- As in the `leaders` view, a lease that has run out has ended the leadership.
              SELECT g.epoch, s.name, g.since,
                     CASE WHEN is_over THEN greatest(g.since, ends_at) END,
                     CASE WHEN is_over THEN coalesce(s.ended, 'lease_expired') END, s.ended_detail
              FROM guards g JOIN sessions s ON s.id = g.owner,
                   coalesce(s.ended_at, s.lease_expires_at) ends_at,
                   LATERAL (SELECT s.ended IS NOT NULL OR ends_at <= now() AS is_over) lease
              WHERE g.group_id = v_main.id) h
        ORDER BY epoch DESC));
END $$;

-- For each session, how many groups it has lost and is still closing, and the first few by name.
CREATE OR REPLACE FUNCTION closing_groups(p_path paths)
RETURNS TABLE (session bigint, count bigint, names text[]) LANGUAGE sql STABLE AS $$
    SELECT g.owner, count(*), (array_agg(m.name ORDER BY m.name))[:5]
    FROM mains m, LATERAL (SELECT owner FROM guards WHERE group_id = m.id OFFSET 0) g
    WHERE m.path_id = p_path.id AND m.reason IS NOT NULL
    GROUP BY g.owner
$$;

CREATE OR REPLACE FUNCTION list_nodes(request jsonb) RETURNS json
LANGUAGE plpgsql STABLE SET search_path FROM CURRENT SET enable_seqscan = off SET jit = off AS $$
DECLARE
    v_path paths := (SELECT p FROM paths p WHERE path = request->>'path');
    v_drained text[] := ARRAY(SELECT name FROM drains WHERE path = request->>'path' ORDER BY name);
BEGIN
    RETURN json_build_object('nodes', ARRAY(
        SELECT json_build_object(
            'id', name, 'host', host, 'url', url, 'session', id, 'version', program_version,
            'started_at', time_text(started_at), 'lease_ms', lease_ms,
            'process_started_at', time_text(process_started_at), 'stopping', stopping,
            'silent_ms', silent_ms(lease_expires_at, lease_ms),
            'partitions_of', partitions_of, 'partitions', partitions,
            'lease_left_ms', greatest(in_milliseconds(lease_expires_at - clock_timestamp()), 0),
            'ride_out_ms', ride_out_ms, 'witnesses', session_names(witnesses),
            'drained', name = ANY (v_drained),
            'groups_led', coalesce((v_path.led->>id::text)::integer, 0),
            'groups_closing', coalesce(c.count, 0), 'closing', coalesce(c.names, '{}'))
        FROM sessions LEFT JOIN closing_groups(v_path) c ON c.session = id
        WHERE path = v_path.path AND ended IS NULL ORDER BY name, id),
        'drained', v_drained, 'lost', describe_lost_nodes(request->>'path'));
END $$;

-- The groups that a drain of the name `id` would leave without a leader.
CREATE OR REPLACE FUNCTION preview_drain(request jsonb) RETURNS json LANGUAGE plpgsql STABLE
SET search_path FROM CURRENT SET plan_cache_mode = force_generic_plan SET enable_seqscan = off
SET enable_bitmapscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off AS $$
DECLARE
    v_own bigint[] := ARRAY(SELECT id FROM sessions WHERE path = request->>'path'
                            AND name = request->>'id' AND ended IS NULL);
    v_others bigint[] := ARRAY(SELECT unnest((read_sessions(request->>'path')).usable)
                               EXCEPT SELECT unnest(v_own));
BEGIN
    RETURN (
        SELECT json_build_object('id', request->>'id', 'groups_stranded', count(*),
                                 'stranded', coalesce((array_agg(name ORDER BY name))[:5], '{}'))
        FROM mains m
        WHERE path = request->>'path' AND owner = ANY (v_own)
          AND (pin_in_force(pinned_to, pinned_until) IS NOT NULL
               OR (SELECT true FROM candidates
                   WHERE group_id = m.id AND standing = 'ready'
                     AND array_position(v_others, session) IS NOT NULL LIMIT 1) IS NULL));
END $$;
