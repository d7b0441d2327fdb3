-- Moving groups to better candidates. Each move gives a group a leader of a higher priority, or
-- keeps the priority and makes the counts of groups led more even. So moves come to an end.

-- A move is under way until the old leader has closed its services, or has main again because the
-- taker has gone. Then it may never have noticed, and the reason stays for as long as it leads.
CREATE OR REPLACE FUNCTION moves_under_way(p_path paths) RETURNS integer LANGUAGE sql STABLE AS $$
    SELECT count(*)::integer FROM mains m
    WHERE path_id = p_path.id AND reason = 'rebalanced'
      AND owner IS DISTINCT FROM (SELECT owner FROM guards WHERE group_id = m.id)
$$;

-- How many more moves may begin.
CREATE OR REPLACE FUNCTION room_for_moves(p_path paths) RETURNS integer LANGUAGE sql STABLE AS $$
    SELECT least(greatest(p_path.group_count / 100, 4), 100) - moves_under_way(p_path)
$$;

-- How many of a node's leaderships of a group have failed in a row, among the group's last 20. One
-- that lasted an hour begins a new row. It goes by name, because a crash ends the session.
CREATE OR REPLACE FUNCTION failures_in_a_row(p_group bigint, p_name text) RETURNS integer
LANGUAGE sql STABLE AS $$
    WITH own AS (
        SELECT epoch, ended_at - started_at >= interval '1 hour' AS lasted,
               reason NOT IN ('resigned', 'handover', 'drained', 'rebalanced', 'pinned') AS failed
        FROM (SELECT * FROM history WHERE group_id = p_group ORDER BY epoch DESC LIMIT 20) h
        WHERE leader_id = p_name)
    SELECT count(*)::integer FROM own
    WHERE failed AND epoch >= (SELECT coalesce(max(epoch), 0) FROM own WHERE lasted OR NOT failed)
$$;

-- Where a candidate is in its wait for a group:
--   over:    it has been able to lead for long enough, without a break or a change of leader
--   running: not yet
--   passed:  it has no rebalance-after, or waits longer for its failures, and holds nobody up
-- A moment that lies ahead counts by its distance, so a clock that steps back stalls nothing.
CREATE OR REPLACE FUNCTION state_of_wait(p_group bigint, p_session bigint) RETURNS text
LANGUAGE plpgsql STABLE AS $$
DECLARE
    v_candidate candidates := (SELECT c FROM candidates c
                               WHERE group_id = p_group AND session = p_session);
    v_session sessions := (SELECT s FROM sessions s WHERE id = p_session);
    v_failures integer := failures_in_a_row(p_group, v_session.name);
    v_able_ms bigint := (
        SELECT min(abs(in_milliseconds(now() - moment)))
        FROM unnest(ARRAY[coalesce(v_candidate.standing_since, v_candidate.since),
                          v_session.resumed_at, (SELECT since FROM guards WHERE group_id = p_group),
                          (SELECT pinned_until FROM mains WHERE id = p_group)]) moment);
BEGIN
    RETURN CASE WHEN v_able_ms >= v_candidate.rebalance_after_ms << v_failures THEN 'over'
                WHEN v_candidate.rebalance_after_ms IS NOT NULL AND v_failures = 0 THEN 'running'
                ELSE 'passed' END;
END $$;

-- Decides which of p_groups should move, up to p_most, and writes nothing. A group goes only to a
-- candidate that would win its vacancy, and only for one of p_causes. With p_patient, that
-- candidate's wait must be over. p_led has the counts of groups led, by session, as in `paths`.
CREATE OR REPLACE FUNCTION plan_moves(
    p_path text, p_groups bigint[], p_led jsonb, p_causes text[], p_patient boolean, p_most integer,
    OUT moves planned_move[],
    OUT stopped_at bigint, -- the last group looked at, if p_most was reached
    OUT led jsonb)         -- the counts after the moves
LANGUAGE plpgsql STABLE AS $$
DECLARE
    v_sessions session_sets := read_sessions(p_path);
    v_led integer[] := ARRAY(SELECT coalesce((p_led->>s::text)::integer, 0)
                             FROM unnest(v_sessions.live) s);
    v_group record;
    v_best bigint[];
    v_from integer;
    v_to integer;
    v_wait text;
BEGIN
    moves := '{}';
    FOR v_group IN
        SELECT r.id, r.owner, r.best,
               CASE WHEN b.priority > o.priority THEN 'priority'
                    WHEN b.priority = o.priority THEN 'spread' END AS cause
        FROM rank_candidates(p_groups, v_sessions, '{}', NULL, now()) r,
             LATERAL (SELECT priority FROM candidates
                      WHERE group_id = r.id AND session = r.owner OFFSET 0) o,
             LATERAL (SELECT priority FROM candidates
                      WHERE group_id = r.id AND session = r.best[1] OFFSET 0) b
        -- Just after an outage, the first node to beat outranks an owner that is still to come.
        WHERE r.holder = r.owner AND r.owner = ANY (v_sessions.usable)
          AND r.owner = ANY (v_sessions.recent)
          AND r.best[1] = ANY (v_sessions.recent) AND NOT run_in_progress(r.id)
        ORDER BY r.id
    LOOP
        CONTINUE WHEN (v_group.cause = ANY (p_causes)) IS NOT TRUE;
        v_from := array_position(v_sessions.live, v_group.owner);
        v_best := v_group.best;
        LOOP
            v_to := array_position(v_sessions.live, least_loaded(v_best, v_sessions.live, v_led));
            v_wait := CASE
                WHEN v_to IS NULL OR v_group.cause = 'spread' AND v_led[v_from] - v_led[v_to] < 2
                    THEN NULL
                WHEN p_patient THEN state_of_wait(v_group.id, v_sessions.live[v_to])
                ELSE 'over' END;
            EXIT WHEN v_wait IS DISTINCT FROM 'passed';
            v_best := array_remove(v_best, v_sessions.live[v_to]);
        END LOOP;
        CONTINUE WHEN v_wait IS DISTINCT FROM 'over';
        moves := moves || (v_group.id, v_group.owner, v_sessions.live[v_to],
                           v_group.cause)::planned_move;
        v_led[v_from] := v_led[v_from] - 1;
        v_led[v_to] := v_led[v_to] + 1;
        IF cardinality(moves) >= p_most THEN
            stopped_at := v_group.id;
            EXIT;
        END IF;
    END LOOP;
    led := (SELECT jsonb_object_agg(s, n) FROM unnest(v_sessions.live, v_led) AS u (s, n));
END $$;

-- Each move is a handover: only main moves here. The caller holds the path's lock.
CREATE OR REPLACE FUNCTION begin_moves(p_path text, p_server server, p_moves planned_move[])
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    v_taker record;
BEGIN
    FOR v_taker IN
        SELECT (SELECT name FROM sessions WHERE id = taker), array_agg(group_id) AS groups
        FROM unnest(p_moves) GROUP BY taker ORDER BY taker
    LOOP
        PERFORM elect(p_path, p_server, v_taker.groups, p_moving => v_taker.groups,
                      p_reason => 'rebalanced', p_to => v_taker.name);
    END LOOP;
END $$;

-- The pause is a second, so a time that is further ahead comes from a clock that has stepped back.
CREATE OR REPLACE FUNCTION rebalancing_is_due(p_path paths, p_server server) RETURNS boolean
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN p_server.quiet_ms = 0
           AND (p_path.rebalance_at <= now() OR p_path.rebalance_at > now() + interval '2 seconds')
           AND room_for_moves(p_path) > 0;
END $$;

-- Looks at the next batch of the groups that have rebalance-after. It goes round and round, since a
-- move can become due by the mere passing of time, or by a change to any other group. After a batch
-- without a move it rests for a second. Takeovers and drains go first. The caller holds the path's
-- lock.
CREATE OR REPLACE FUNCTION rebalance_batch(p_path paths, p_server server) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    v_batch CONSTANT integer := 400;
    v_groups bigint[];
    v_plan record;
BEGIN
    IF NOT rebalancing_is_due(p_path, p_server) OR has_groups_to_hand_on(p_path.path) THEN
        RETURN;
    END IF;
    v_groups := ARRAY(SELECT id FROM mains
                      WHERE path_id = p_path.id AND rebalances AND id > p_path.rebalanced_upto
                      ORDER BY id LIMIT v_batch);
    UPDATE mains m SET rebalances = false
    WHERE id = ANY (v_groups)
      AND (SELECT true FROM candidates
           WHERE group_id = m.id AND rebalance_after_ms IS NOT NULL LIMIT 1) IS NULL;
    v_plan := plan_moves(p_path.path, v_groups, p_path.led, '{priority, spread}', true,
                         room_for_moves(p_path));
    PERFORM begin_moves(p_path.path, p_server, v_plan.moves);
    UPDATE paths
    SET rebalanced_upto = coalesce(v_plan.stopped_at, v_groups[v_batch], 0),
        rebalance_at = CASE WHEN v_plan.moves <> '{}' THEN now()
                            WHEN v_groups <> '{}' OR rebalanced_upto > 0
                                THEN now() + interval '1 second' END
    WHERE path = p_path.path;
END $$;

-- One step of an operator's rebalancing, which waits for no candidate. It goes through the path
-- once for priorities and then once for the spread, because the first changes the counts. The
-- caller passes each reply's `next` back as `from`, until there is none. A dry run changes
-- nothing, and carries in `next` the counts that its moves would have left.
CREATE OR REPLACE FUNCTION rebalance(request jsonb) RETURNS json LANGUAGE plpgsql
SET search_path FROM CURRENT SET plan_cache_mode = force_generic_plan SET enable_seqscan = off
SET enable_bitmapscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off AS $$
DECLARE
    v_batch CONSTANT integer := 400;
    v_server server := begin_call(request);
    v_dry boolean := coalesce((request->>'dry_run')::boolean, false);
    v_cause text := coalesce(request->'from'->>'cause', 'priority');
    v_after text := coalesce(request->'from'->>'after', '');
    v_path paths;
    v_room integer;
    v_groups bigint[];
    v_plan record;
BEGIN
    IF NOT v_dry THEN
        PERFORM lock_path(request->>'path');
    END IF;
    SELECT * INTO v_path FROM paths WHERE path = request->>'path';
    v_room := CASE WHEN v_dry THEN v_batch ELSE room_for_moves(v_path) END;
    IF NOT v_dry AND (v_room <= 0 OR v_server.quiet_ms > 0 OR has_groups_to_hand_on(v_path.path)
                      OR v_cause = 'closing' AND moves_under_way(v_path) > 0)
    THEN
        RETURN json_build_object('waits_for', CASE
            WHEN v_server.quiet_ms > 0 THEN 'the database is newly started'
            ELSE 'old leaders are closing their services' END);
    END IF;
    IF v_cause = 'closing' THEN
        RETURN json_build_object('dry_run', v_dry);
    END IF;

    v_groups := ARRAY(SELECT id FROM mains WHERE path = v_path.path AND name > v_after
                      ORDER BY name LIMIT v_batch);
    v_plan := plan_moves(v_path.path, v_groups, coalesce(request->'from'->'led', v_path.led),
                         ARRAY[v_cause], false, v_room);
    IF NOT v_dry THEN
        PERFORM begin_moves(v_path.path, v_server, v_plan.moves);
    END IF;
    -- The plan goes by id and the batch by name, so a batch that was cut short is taken again.
    IF v_dry OR v_plan.stopped_at IS NULL THEN
        v_after := (SELECT name FROM mains WHERE id = v_groups[v_batch]);
    END IF;
    IF v_after IS NULL THEN
        v_cause := CASE v_cause WHEN 'priority' THEN 'spread' ELSE 'closing' END;
    END IF;
    RETURN json_build_object(
        'moves', ARRAY(SELECT json_build_object(
                           'group', (SELECT name FROM mains WHERE id = group_id),
                           'from', (SELECT name FROM sessions WHERE id = giver),
                           'to', (SELECT name FROM sessions WHERE id = taker), 'cause', cause)
                       FROM unnest(v_plan.moves)),
        'next', json_strip_nulls(json_build_object('cause', v_cause, 'after', v_after,
                                                   'led', CASE WHEN v_dry THEN v_plan.led END)));
END $$;
