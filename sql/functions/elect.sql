-- The rules of the election. elect() alone changes the owner of a main, and alone grants guards.

CREATE OR REPLACE FUNCTION read_roster(p_path text) RETURNS roster LANGUAGE plpgsql AS $$
BEGIN
    RETURN (
        SELECT ROW(coalesce(array_agg(id), '{}'),
                   coalesce(array_agg(id) FILTER (WHERE drained), '{}'),
                   coalesce(array_agg(id) FILTER (WHERE NOT drained AND left_ms > 0), '{}'),
                   coalesce(array_agg(id) FILTER (WHERE left_ms > lease_ms / 2), '{}'))::roster
        FROM (SELECT s.id, s.lease_ms,
                     in_milliseconds(s.lease_expires_at - clock_timestamp()) AS left_ms,
                     EXISTS (SELECT FROM drains d
                             WHERE d.path = p_path AND d.name = s.name) AS drained
              FROM sessions s WHERE s.path = p_path AND s.ended IS NULL) s);
END $$;

-- For each group, its owners and the candidates that tie for first place, longest waiting first.
-- For a group in p_moving the present owner does not compete, and only nodes named p_to do if
-- that is given.
CREATE OR REPLACE FUNCTION rank_candidates(p_groups bigint[], p_roster roster, p_moving bigint[],
                                           p_to text, p_now timestamptz)
RETURNS TABLE (id bigint, owner bigint, reason text, was_starved boolean, retries integer,
               holder bigint, standing text, wanted boolean, starved bigint[], best bigint[])
LANGUAGE sql STABLE AS $$
    WITH field AS (
        SELECT m.id, m.owner, m.reason, m.starved AS was_starved, m.retries, c.*,
               c.standing = 'ready' AND c.session = ANY (p_roster.usable) AS able
        FROM mains m
        LEFT JOIN LATERAL (SELECT session, since, period_ms, feed_timeout_ms, fed_since,
                                  idle_since, priority, standing
                           FROM candidates WHERE group_id = m.id OFFSET 0) c ON true
        WHERE m.id = ANY (p_groups)
    ), fed AS (
        SELECT f.*,
               coalesce(idle_since + milliseconds(feed_timeout_ms)
                        < max(coalesce(idle_since, 'infinity'))
                          FILTER (WHERE able AND fed_since IS NOT NULL AND feed_timeout_ms > 0)
                          OVER (PARTITION BY id), false) AS starved,
               coalesce(fed_since + milliseconds(period_ms) <= p_now, false) AS full_window,
               able AND (id <> ALL (p_moving) OR session IS DISTINCT FROM owner AND (p_to IS NULL
                   OR p_to = (SELECT s.name FROM sessions s WHERE s.id = f.session))) AS competes
        FROM field f
    ), ranked AS (
        SELECT f.*, rank() OVER (PARTITION BY id
                                 ORDER BY competes DESC, session = ANY (p_roster.recent) DESC,
                                          starved, full_window DESC, priority DESC) AS place
        FROM fed f
    )
    SELECT id, min(owner), min(reason), bool_or(was_starved), min(retries),
           (SELECT g.owner FROM guards g WHERE g.group_id = r.id),
           min(standing) FILTER (WHERE session = owner),
           coalesce(bool_or(standing = 'ready'), false),
           array_agg(session) FILTER (WHERE starved),
           array_agg(session ORDER BY since, session) FILTER (WHERE competes AND place = 1)
    FROM ranked r
    GROUP BY id
    ORDER BY id
$$;

-- Vacates the guards of ended sessions, and drops candidates that are gone and hold no guard.
-- Returns the groups whose guard it vacated.
CREATE OR REPLACE FUNCTION clear_departed(p_groups bigint[], p_live bigint[]) RETURNS bigint[]
LANGUAGE plpgsql AS $$
DECLARE
    v_orphans bigint[] := ARRAY(SELECT group_id FROM guards
                                WHERE group_id = ANY (p_groups) AND owner IS NOT NULL
                                  AND owner <> ALL (p_live));
BEGIN
    IF v_orphans <> '{}' THEN
        PERFORM vacate_guards(v_orphans);
    END IF;
    DELETE FROM candidates c
    WHERE group_id = ANY (p_groups)
      AND (session <> ALL (p_live) OR standing = 'leaving' AND session IS DISTINCT FROM
           (SELECT owner FROM guards g WHERE g.group_id = c.group_id));
    RETURN v_orphans;
END $$;

-- Brings p_groups in line with the rules; running it again changes nothing. Needs the path's lock.
--   p_changed: groups that the caller changed in a way that all nodes must read
--   p_reread:  groups that only the caller wants to read again
--   p_moving:  groups whose main is to move, for p_reason, if another candidate can take it
CREATE OR REPLACE FUNCTION elect(p_path text, p_server server, p_groups bigint[],
                                 p_changed bigint[] DEFAULT '{}', p_reread bigint[] DEFAULT '{}',
                                 p_moving bigint[] DEFAULT '{}', p_reason text DEFAULT NULL,
                                 p_to text DEFAULT NULL)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    v_roster roster := read_roster(p_path);
    v_path paths := (SELECT p FROM paths p WHERE path = p_path);
    v_led integer[] := ARRAY(SELECT coalesce((v_path.led->>s::text)::integer, 0)
                             FROM unnest(v_roster.live) s); -- in the order of v_roster.live
    v_changed bigint[] := p_changed || clear_departed(p_groups, v_roster.live);
    v_group record;
    v_owner bigint;
    v_reason text;
    v_rival bigint;
    v_at integer;
    v_best_at integer;
    v_ids bigint[] := '{}'; -- sorted; and, in the same order, what each main becomes:
    v_owners bigint[] := '{}';
    v_reasons text[] := '{}';
    v_starved boolean[] := '{}';
    v_due bigint[] := '{}'; -- groups whose guard is to be granted, and to whom:
    v_due_to bigint[] := '{}';
    v_granted bigint[] := '{}';
    v_waiting bigint[] := '{}';
    v_waited bigint[] := '{}';
BEGIN
    FOR v_group IN SELECT * FROM rank_candidates(p_groups, v_roster, p_moving, p_to, now()) LOOP
        v_owner := v_group.owner;
        v_reason := CASE
            WHEN v_group.standing IS NULL OR v_group.standing = 'leaving' THEN 'resigned'
            WHEN v_group.standing = 'failing' THEN 'service_failed'
            WHEN v_owner = ANY (v_roster.drained) THEN 'drained'
            WHEN v_group.id = ANY (p_moving) AND v_group.best IS NOT NULL
                 AND (p_reason = 'handover' OR v_owner = ANY (v_group.starved)) THEN p_reason
        END;

        IF v_reason IS NOT NULL THEN
            v_at := array_position(v_roster.live, v_owner);
            IF v_at IS NOT NULL THEN
                v_led[v_at] := v_led[v_at] - 1;
            END IF;
            v_best_at := NULL;
            FOREACH v_rival IN ARRAY coalesce(v_group.best, '{}') LOOP
                v_at := array_position(v_roster.live, v_rival);
                IF v_best_at IS NULL OR v_led[v_at] < v_led[v_best_at] THEN
                    v_best_at := v_at;
                END IF;
            END LOOP;
            v_owner := v_roster.live[v_best_at];
            IF v_owner IS NOT NULL THEN
                v_led[v_best_at] := v_led[v_best_at] + 1;
            END IF;
            IF v_owner IS DISTINCT FROM v_group.owner THEN
                v_changed := v_changed || v_group.id;
            END IF;
        END IF;

        v_ids := v_ids || v_group.id;
        v_owners := v_owners || v_owner;
        v_reasons := v_reasons || CASE WHEN v_group.holder = v_group.owner AND v_reason IS NOT NULL
                                       THEN v_reason
                                       WHEN v_group.holder IS NOT NULL THEN v_group.reason END;
        v_starved := v_starved || coalesce(v_owner = ANY (v_group.starved), false);
        IF v_starved[cardinality(v_starved)] <> v_group.was_starved THEN
            p_reread := p_reread || v_group.id; -- beats fetch it; a slow feed must not NOTIFY
        END IF;
        IF v_group.retries IS NOT NULL THEN
            v_waited := v_waited || v_group.id;
        END IF;
        IF v_owner IS NOT NULL AND v_group.holder IS NULL THEN
            v_due := v_due || v_group.id;
            v_due_to := v_due_to || v_owner;
        ELSIF v_owner IS NULL AND v_group.wanted THEN
            v_waiting := v_waiting || v_group.id;
        END IF;
    END LOOP;

    IF v_due <> '{}' AND p_server.quiet_ms = 0 THEN
        v_granted := grant_guards(v_due, v_due_to);
        v_changed := v_changed || v_granted;
    END IF;
    IF cardinality(v_granted) < cardinality(v_due) THEN
        FOR i IN 1 .. cardinality(v_due) LOOP
            CONTINUE WHEN v_due[i] = ANY (v_granted);
            v_waiting := v_waiting || v_due[i];
            IF p_server.quiet_ms = 0 AND confront_blockers(v_due[i], v_due_to[i]) THEN
                v_changed := v_changed || v_due[i];
            END IF;
        END LOOP;
    END IF;
    IF v_waiting || v_waited <> '{}' THEN
        UPDATE mains
        SET retries = CASE WHEN id = ANY (v_waiting) THEN least(coalesce(retries, 0) + 1, 1e9) END,
            blocked_since = CASE WHEN id = ANY (v_waiting) THEN blocked_since END,
            blocked_by = CASE WHEN id = ANY (v_waiting) THEN blocked_by END
        WHERE id = ANY (v_waiting || v_waited);
    END IF;

    p_reread := v_changed || p_reread;
    IF p_reread = '{}' THEN
        RETURN;
    END IF;
    UPDATE mains m
    SET (owner, reason, starved, version) = (
        SELECT v_owners[i], v_reasons[i], v_starved[i], v_path.version + i
        FROM (SELECT width_bucket(m.id, (SELECT v_ids[:])) AS i OFFSET 0) place)
    WHERE id = ANY (p_reread);
    UPDATE paths
    SET version = version + cardinality(v_ids),
        led = (SELECT coalesce(jsonb_object_agg(s, n) FILTER (WHERE n > 0), '{}')
               FROM unnest(v_roster.live, v_led) AS u (s, n))
    WHERE path = p_path;
    IF v_changed <> '{}' THEN
        PERFORM announce(p_path, v_path.version + cardinality(v_ids));
    END IF;
END $$;

-- The sessions of drained nodes that still own a main.
CREATE OR REPLACE FUNCTION draining_sessions(p_path text) RETURNS SETOF bigint
LANGUAGE sql STABLE AS $$
    SELECT s.id
    FROM drains d, LATERAL (SELECT id FROM sessions
                            WHERE path = p_path AND name = d.name OFFSET 0) s
    WHERE d.path = p_path AND (SELECT led FROM paths WHERE path = p_path) ? s.id::text
$$;

-- Does one bounded batch of what is outstanding: the groups of ended sessions, then those of
-- drained nodes, then vacancies to try again. Needs the path's lock.
CREATE OR REPLACE FUNCTION work_off(p_path text, p_server server) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    v_batch CONSTANT integer := 400;
    v_ended bigint[] := ARRAY(SELECT id FROM sessions WHERE path = p_path AND ended IS NOT NULL);
    v_groups bigint[] := ARRAY(SELECT group_id FROM candidates WHERE session = ANY (v_ended)
                               LIMIT v_batch);
BEGIN
    IF v_groups = '{}' THEN
        v_groups := ARRAY(
            SELECT c.group_id
            FROM draining_sessions(p_path) s,
                 LATERAL (SELECT group_id FROM candidates WHERE session = s OFFSET 0) c
            WHERE (SELECT owner FROM mains WHERE id = c.group_id) = s
            LIMIT v_batch);
    END IF;
    IF v_groups = '{}' AND p_server.quiet_ms = 0 THEN
        v_groups := ARRAY(
            SELECT id FROM mains
            WHERE path_id = (SELECT id FROM paths WHERE path = p_path) AND retries IS NOT NULL
            ORDER BY retries LIMIT v_batch);
    END IF;
    IF v_groups <> '{}' THEN
        PERFORM elect(p_path, p_server, v_groups);
    END IF;
    IF v_ended <> '{}' THEN
        DELETE FROM sessions s
        WHERE id = ANY (v_ended)
          AND (SELECT true FROM candidates WHERE session = s.id LIMIT 1) IS NULL;
    END IF;
END $$;
