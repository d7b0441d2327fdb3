-- The rules of the election. elect(), at the end, is the only way to a new owner of a main or a
-- guard, and the functions before it are its steps. All run under the path's lock.

CREATE OR REPLACE FUNCTION read_sessions(p_path text) RETURNS session_sets LANGUAGE plpgsql AS $$
BEGIN
    RETURN (
        SELECT ROW(coalesce(array_agg(id), '{}'),
                   coalesce(array_agg(id) FILTER (WHERE drained), '{}'),
                   coalesce(array_agg(id) FILTER (WHERE NOT drained AND left_ms > 0), '{}'),
                   coalesce(array_agg(id) FILTER (WHERE left_ms > lease_ms / 2), '{}')
               )::session_sets
        FROM (SELECT s.id, s.lease_ms,
                     in_milliseconds(s.lease_expires_at - clock_timestamp()) AS left_ms,
                     s.name = ANY (ARRAY(SELECT name FROM drains WHERE path = p_path)) AS drained
              FROM live_sessions(p_path) s OFFSET 0) s);
END $$;

-- For each group: `owner` of main, `holder` of the guard, and the `best` candidates, which tie for
-- first place, longest waiting first. `wanted` says that some candidate is ready. A candidate is
-- `starved` if its input has stopped while another's goes on. For a group in p_moving the present
-- owner does not compete, and only nodes named p_to do if that is given. Candidates that were
-- unhealthy lately come last, in the order of their failures, so that all get a turn. `barred` says
-- that a pin keeps the owner from leading.
CREATE OR REPLACE FUNCTION rank_candidates(p_groups bigint[], p_sessions session_sets,
                                           p_moving bigint[], p_to text, p_now timestamptz)
RETURNS TABLE (id bigint, owner bigint, reason text, was_starved boolean, retries integer,
               holder bigint, standing text, barred boolean, wanted boolean, starved bigint[],
               best bigint[])
LANGUAGE sql STABLE AS $$
    WITH field AS (
        SELECT m.id, m.owner, m.reason, m.starved AS was_starved, m.retries, c.*,
               c.session IN (SELECT unnest(p_sessions.recent)) AS recent,
               c.session IN (SELECT unnest(p_sessions.usable))
               AND c.standing = 'ready' AND NOT c.barred AS able
        FROM mains m
        LEFT JOIN LATERAL (SELECT session, since, period_ms, feed_timeout_ms, fed_since,
                                  idle_since, priority, standing,
                                  CASE WHEN unhealthy_at > p_now - interval '10 minutes'
                                       THEN unhealthy_at END AS unhealthy_at,
                                  pin_in_force(m.pinned_to, m.pinned_until) IS NOT NULL
                                  AND m.pinned_to <> (SELECT name FROM session_by_id(session))
                                  AS barred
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
                   OR p_to = (SELECT name FROM session_by_id(f.session)))) AS competes
        FROM field f
    ), ranked AS (
        SELECT f.*, rank() OVER (PARTITION BY id
                                 ORDER BY competes DESC, recent DESC, unhealthy_at NULLS FIRST,
                                          starved, full_window DESC, priority DESC) AS place
        FROM fed f
    )
    SELECT id, min(owner), min(reason), bool_or(was_starved), min(retries),
           (SELECT g.owner FROM guards g WHERE g.group_id = r.id),
           min(standing) FILTER (WHERE session = owner),
           bool_or(barred AND session = owner),
           coalesce(bool_or(standing = 'ready'), false),
           array_agg(session) FILTER (WHERE starved),
           array_agg(session ORDER BY since, session) FILTER (WHERE competes AND place = 1)
    FROM ranked r
    GROUP BY id
    ORDER BY id
$$;

-- Vacates the guards of ended sessions, and drops candidates that are gone and hold no guard.
-- That is safe because a session ends only when its work has stopped. Returns the vacated groups.
CREATE OR REPLACE FUNCTION remove_departed(p_groups bigint[], p_live bigint[]) RETURNS bigint[]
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
      AND (session NOT IN (SELECT unnest(p_live))
           OR standing = 'leaving' AND session IS DISTINCT FROM
              (SELECT owner FROM guards g WHERE g.group_id = c.group_id));
    RETURN v_orphans;
END $$;

-- The first of p_best among those that lead the fewest groups. p_led has the counts of p_live.
CREATE OR REPLACE FUNCTION least_loaded(p_best bigint[], p_live bigint[], p_led integer[])
RETURNS bigint LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE
    v_session bigint;
    v_least integer;
BEGIN
    FOREACH v_session IN ARRAY coalesce(p_best, '{}') LOOP
        IF v_least IS NULL OR p_led[array_position(p_live, v_session)] < p_led[v_least] THEN
            v_least := array_position(p_live, v_session);
            EXIT WHEN p_led[v_least] = 0;
        END IF;
    END LOOP;
    RETURN p_live[v_least];
END $$;

-- Decides who should own each main, and writes nothing. An owner keeps its main unless there is a
-- reason to take it away. Moving a main is always safe, as only the guard lets a node start work.
-- With p_hold, a group that nobody is at work in stays vacant, unless it is in p_moving.
CREATE OR REPLACE FUNCTION choose_owners(
    p_path paths, p_sessions session_sets, p_groups bigint[], p_moving bigint[], p_reason text,
    p_to text, p_hold boolean,
    OUT ids bigint[], -- sorted; the next three say, in that order, what each main becomes
    OUT owners bigint[], OUT reasons text[], OUT starved boolean[],
    OUT moved bigint[],                    -- groups whose main changes its owner
    OUT feed_changed bigint[],             -- groups of which only `starved` changes
    OUT due bigint[], OUT due_to bigint[], -- groups whose guard is vacant, and who should get it
    OUT vacant bigint[],  -- groups that have a ready candidate, but none that may lead now
    OUT retried bigint[], -- groups that were on the backlog
    OUT led integer[])    -- how many mains each live session owns afterwards
LANGUAGE plpgsql STABLE AS $$
DECLARE
    v_group record;
    v_owner bigint;
    v_reason text;
    v_starved boolean;
    v_place integer;
BEGIN
    led := ARRAY(SELECT coalesce((p_path.led->>s::text)::integer, 0)
                 FROM unnest(p_sessions.live) s);
    FOR v_group IN SELECT * FROM rank_candidates(p_groups, p_sessions, p_moving, p_to, now()) LOOP
        v_owner := v_group.owner;
        v_reason := CASE
            WHEN v_group.standing IS NULL OR v_group.standing = 'leaving' THEN 'resigned'
            WHEN v_group.standing = 'failing' THEN 'service_failed'
            WHEN v_owner = ANY (p_sessions.drained) THEN 'drained'
            WHEN v_group.standing = 'ineligible'
                 AND (v_group.best IS NOT NULL OR v_group.holder IS DISTINCT FROM v_owner)
                THEN 'ineligible'
            WHEN v_group.barred THEN 'pinned'
            WHEN v_group.id = ANY (p_moving) AND v_group.best IS NOT NULL
                 AND (p_reason <> 'feed_timeout' OR v_owner = ANY (v_group.starved)) THEN p_reason
        END;
        IF v_reason IS NOT NULL THEN
            v_place := array_position(p_sessions.live, v_owner);
            IF v_place IS NOT NULL THEN
                led[v_place] := led[v_place] - 1;
            END IF;
            v_owner := CASE
                WHEN p_hold AND v_group.holder IS NULL AND v_group.id <> ALL (p_moving) THEN NULL
                ELSE least_loaded(v_group.best, p_sessions.live, led) END;
            v_place := array_position(p_sessions.live, v_owner);
            IF v_place IS NOT NULL THEN
                led[v_place] := led[v_place] + 1;
            END IF;
        END IF;
        v_starved := coalesce(v_owner = ANY (v_group.starved), false);

        ids := ids || v_group.id;
        owners := owners || v_owner;
        starved := starved || v_starved;
        reasons := reasons || CASE
            WHEN v_group.holder = v_group.owner AND v_reason IS NOT NULL THEN v_reason
            WHEN v_group.holder IS NOT NULL THEN v_group.reason END;
        IF v_owner IS DISTINCT FROM v_group.owner THEN
            moved := moved || v_group.id;
        ELSIF v_starved <> v_group.was_starved THEN
            feed_changed := feed_changed || v_group.id;
        END IF;
        IF v_group.retries IS NOT NULL THEN
            retried := retried || v_group.id;
        END IF;
        IF v_owner IS NOT NULL AND v_group.holder IS NULL THEN
            due := due || v_group.id;
            due_to := due_to || v_owner;
        ELSIF v_owner IS NULL AND v_group.wanted THEN
            vacant := vacant || v_group.id;
        END IF;
    END LOOP;
END $$;

-- Counts one more try for each group in p_waiting, and takes the others off the backlog.
CREATE OR REPLACE FUNCTION count_retries(p_waiting bigint[], p_retried bigint[]) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    UPDATE mains
    SET retries = CASE WHEN id = ANY (p_waiting) THEN least(coalesce(retries, 0) + 1, 1e9) END,
        blocked_since = CASE WHEN id = ANY (p_waiting) THEN blocked_since END,
        blocked_by = CASE WHEN id = ANY (p_waiting) THEN blocked_by END
    WHERE id = ANY (p_waiting || p_retried);
END $$;

-- Writes the mains of p_groups, each with a version above all that a node of the path has seen.
-- A lapsed pin is dropped, or a clock that steps back would revive it under another leader.
CREATE OR REPLACE FUNCTION write_mains(p_path paths, p_groups bigint[], p_ids bigint[],
                                       p_owners bigint[], p_reasons text[], p_starved boolean[],
                                       p_live bigint[], p_led integer[])
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    UPDATE mains m
    SET (owner, reason, starved, version) = (
        SELECT p_owners[i], p_reasons[i], p_starved[i], p_path.version + i
        FROM (SELECT width_bucket(m.id, (SELECT p_ids[:])) AS i OFFSET 0) place),
        pinned_to = pin_in_force(pinned_to, pinned_until)
    WHERE id = ANY (p_groups);
    UPDATE paths
    SET version = version + cardinality(p_ids),
        led = (SELECT coalesce(jsonb_object_agg(s, n) FILTER (WHERE n > 0), '{}')
               FROM unnest(p_live, p_led) AS u (s, n))
    WHERE path = p_path.path;
END $$;

-- Brings p_groups in line with the rules; running it again changes nothing.
--   p_changed: groups that the caller changed in a way that all nodes must read
--   p_reread:  groups that only the caller wants to read again
--   p_moving:  groups whose main is to move, for p_reason, if another candidate can take it
CREATE OR REPLACE FUNCTION elect(p_path text, p_server server, p_groups bigint[],
                                 p_changed bigint[] DEFAULT '{}', p_reread bigint[] DEFAULT '{}',
                                 p_moving bigint[] DEFAULT '{}', p_reason text DEFAULT NULL,
                                 p_to text DEFAULT NULL)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    v_path paths := (SELECT p FROM paths p WHERE path = p_path);
    v_sessions session_sets := read_sessions(p_path);
    v_vacated bigint[] := remove_departed(p_groups, v_sessions.live);
    -- After an outage, vacancies wait until priority and spread can decide among all nodes.
    v_hold boolean := p_server.quiet_ms > 0 OR v_path.awaited IS NOT NULL AND keep_awaiting(v_path);
    v_new record := choose_owners(v_path, v_sessions, p_groups, p_moving, p_reason, p_to, v_hold);
    v_grants record := fill_guards(p_server, v_new.due, v_new.due_to);
    v_changed bigint[] := p_changed || v_vacated || v_new.moved || v_grants.changed;
BEGIN
    -- Rows that somebody deleted after this call began must not lead to a grant.
    IF NOT EXISTS (SELECT FROM server WHERE only_row AND id = p_server.id) THEN
        RAISE serialization_failure USING MESSAGE = 'the tables were changed during this call';
    END IF;
    IF v_new.vacant || v_grants.waiting || v_new.retried <> '{}' THEN
        PERFORM count_retries(v_new.vacant || v_grants.waiting, v_new.retried);
    END IF;
    IF v_changed <> '{}' THEN
        PERFORM pg_notify(channel(p_path), notice_of_change(
            v_path.version + cardinality(v_new.ids), cardinality(v_sessions.live), v_changed,
            v_new.owners));
    END IF;
    -- A change of a feed is left for the beats to fetch, or a slow feed would keep notifying.
    p_reread := p_reread || v_new.feed_changed;
    IF v_changed || p_reread <> '{}' THEN
        PERFORM write_mains(v_path, v_changed || p_reread, v_new.ids, v_new.owners, v_new.reasons,
                            v_new.starved, v_sessions.live, v_new.led);
    END IF;
END $$;
