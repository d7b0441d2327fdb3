-- The sessions that a reply shows. A node is shown itself, those that it asks for, and its
-- neighbours, so that every session is watched and no beat reads them all.

CREATE OR REPLACE FUNCTION show_session(p_session sessions, p_watcher bigint, p_progress jsonb)
RETURNS json LANGUAGE sql STABLE AS $$
    SELECT json_build_array(p_session.id, p_session.beat,
                            watched_lease_ms(p_session.lease_ms, p_session.ride_out_ms,
                                             p_session.witnesses, p_watcher),
                            p_session.seen, p_progress)
$$;

-- A node's neighbours are the sessions below it by id, round the ring, as far as the third whose
-- beats are on time. So however many die together, each has a neighbour that lives. This shows up to
-- 12 of them, beginning below p_from and leaving out p_shown; `more_below` is then the next p_from.
CREATE OR REPLACE FUNCTION show_neighbours(p_path text, p_caller bigint, p_from bigint,
                                           p_shown bigint[], OUT items json[],
                                           OUT more_below bigint)
LANGUAGE plpgsql STABLE AS $$
DECLARE
    v_top CONSTANT bigint := 1::bigint << 62;
    v_below bigint := coalesce(p_from, p_caller);
    v_session sessions;
    v_count integer := 0;
    v_on_time integer := 0;
BEGIN
    WHILE v_on_time < 3 LOOP
        IF v_count = 12 THEN
            more_below := v_below;
            RETURN;
        END IF;
        SELECT * INTO v_session FROM sessions
        WHERE path = p_path AND ended IS NULL AND id < v_below ORDER BY id DESC LIMIT 1;
        EXIT WHEN v_below > p_caller AND coalesce(v_session.id, 0) <= p_caller;
        v_below := coalesce(v_session.id, v_top);
        CONTINUE WHEN v_session.id IS NULL;

        v_count := v_count + 1;
        IF in_milliseconds(v_session.lease_expires_at - clock_timestamp())
           BETWEEN v_session.lease_ms * 7 / 10 AND v_session.lease_ms THEN
            v_on_time := v_on_time + 1;
        END IF;
        IF v_session.id <> ALL (p_shown) THEN
            items := items || show_session(v_session, p_caller, NULL);
        END IF;
    END LOOP;
END $$;

-- `gone` has the sessions asked for that are not live, and some that have just ended. With
-- p_own_only, nothing is said of other sessions. A released node asks for none, and takes any that
-- is not shown as gone, so it is shown all, by rising id.
CREATE OR REPLACE FUNCTION show_sessions(p_request jsonb, p_path paths, p_server server,
                                         p_own_only boolean, OUT items json[], OUT gone bigint[],
                                         OUT more_below bigint)
LANGUAGE plpgsql STABLE AS $$
DECLARE
    v_caller bigint := (p_request->>'session')::bigint;
    v_asked bigint[] := translate(p_request->>'watch', '[]', '{}');
    v_neighbours record;
    v_quiet boolean := CASE WHEN p_path.quiet_server = p_server.id
                            THEN all_have_heard(p_path.path, p_server.id) ELSE false END;
BEGIN
    IF v_asked IS NOT NULL THEN
        v_asked := v_caller || CASE WHEN NOT p_own_only THEN v_asked END;
        SELECT array_agg(item) FILTER (WHERE item IS NOT NULL),
               array_agg(asked) FILTER (WHERE item IS NULL
                                          AND NOT (v_quiet AND asked = quiet_session()))
               || ARRAY(SELECT id FROM sessions WHERE path = p_path.path AND ended IS NOT NULL
                        ORDER BY id LIMIT 8)
        INTO items, gone
        FROM unnest(v_asked) asked
        LEFT JOIN LATERAL (
            SELECT show_session(s, v_caller, CASE WHEN id <> v_caller THEN progress END) AS item
            FROM session_by_id(asked) s WHERE path = p_path.path AND ended IS NULL OFFSET 0
        ) s ON true;
        IF NOT p_own_only THEN
            v_neighbours := show_neighbours(p_path.path, v_caller, (p_request->>'below')::bigint,
                                            v_asked);
            items := items || v_neighbours.items;
            more_below := v_neighbours.more_below;
        END IF;
    ELSIF v_caller IS NOT NULL THEN
        items := ARRAY(SELECT show_session(s, v_caller, progress) FROM sessions s
                       WHERE path = p_path.path AND ended IS NULL ORDER BY id);
    END IF;
    IF v_quiet THEN
        items := items || json_build_array(quiet_session(), 0, p_path.quiet_ms, 0, NULL);
    END IF;
END $$;
