-- What `run --schedule` and `run --partitions` keep in the database. None of it moves a group.

-- A run cannot outlast its guard, so one whose node has died is over.
CREATE OR REPLACE FUNCTION run_in_progress(p_group bigint) RETURNS boolean
LANGUAGE plpgsql STABLE AS $$
DECLARE
    v_epoch bigint := (
        SELECT s.epoch
        FROM mains m, LATERAL (SELECT epoch, running FROM schedules
                               WHERE path = m.path AND group_name = m.name OFFSET 0) s
        WHERE m.id = p_group AND s.running IS NOT NULL);
BEGIN
    RETURN v_epoch IS NOT NULL AND EXISTS (
        SELECT FROM guards WHERE group_id = p_group AND epoch = v_epoch AND owner IS NOT NULL);
END $$;

CREATE OR REPLACE FUNCTION describe_schedule(p_main mains) RETURNS json
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT json_build_object(
                'expression', expression, 'next_at', time_text(to_timestamp(next_s)),
                'running', CASE WHEN run_in_progress(p_main.id) THEN running END, 'last', last)
            FROM schedules WHERE path = p_main.path AND group_name = p_main.name);
END $$;

-- The one call of a schedule's leader. Its reply has the server's clock, and how far the schedule is
-- done. The request may have:
--   done_s:  a time whose run succeeded. It needs no proof of leadership, since the work was done
--   next_s:  the next time, for `status`
--   begin_s: a time to run now. `leads` in the reply allows that; the path's lock makes sure that
--            rebalancing either has moved the group by then, or waits for the run
--   result:  how the run that was begun has ended, with `detail`
-- A new schedule, or one that has changed, owes no time that has passed; `replaced` has the old one.
CREATE OR REPLACE FUNCTION update_schedule(request jsonb) RETURNS json LANGUAGE plpgsql
SET search_path FROM CURRENT SET enable_seqscan = off SET jit = off AS $$
DECLARE
    v_epoch bigint := (request->>'epoch')::bigint;
    v_begin_s bigint := (request->>'begin_s')::bigint;
    v_now timestamptz;
    v_main mains;
    v_leads boolean;
    v_row schedules;
    v_replaced text;
BEGIN
    PERFORM begin_call(request);
    PERFORM lock_path(request->>'path');
    v_now := clock_timestamp();
    v_main := find_group(request);
    IF v_main.id IS NULL THEN
        RETURN no_such_group(request);
    END IF;
    v_leads := EXISTS (SELECT FROM guards
                       WHERE group_id = v_main.id AND epoch = v_epoch AND owner = v_main.owner);
    SELECT * INTO v_row FROM schedules WHERE path = v_main.path AND group_name = v_main.name;
    IF NOT FOUND OR v_leads AND v_row.expression <> request->>'expression' THEN
        v_replaced := v_row.expression;
        v_row.expression := request->>'expression';
        v_row.done_s := greatest(v_row.done_s, floor(date_part('epoch', v_now)));
    END IF;
    v_row.done_s := greatest(v_row.done_s, (request->>'done_s')::bigint);

    IF request ? 'result' AND v_row.epoch = v_epoch AND v_row.running IS NOT NULL THEN
        v_row.last := v_row.running || jsonb_build_object(
            'ended_at', time_text(v_now), 'result', request->'result', 'detail', request->'detail');
        v_row.running := NULL;
    ELSIF v_leads THEN
        -- A run that is still on record ended without a word. If it is this leader's own and did not
        -- succeed, it never began: the reply to `begin_s` was lost.
        IF v_replaced IS NULL
           AND v_row.running->>'scheduled_at' = time_text(to_timestamp(v_row.done_s)) THEN
            v_row.last := v_row.running || '{"ended_at": null, "result": "succeeded",
                                             "detail": "its end was reported late"}';
        ELSIF v_row.running IS NOT NULL AND v_row.epoch <> v_epoch THEN
            v_row.last := v_row.running || '{"ended_at": null, "result": "interrupted",
                                             "detail": "its end was not reported"}';
        END IF;
        v_row.epoch := v_epoch;
        v_row.next_s := coalesce((request->>'next_s')::bigint, v_row.next_s);
        v_row.running := CASE WHEN v_begin_s > v_row.done_s THEN jsonb_build_object(
            'scheduled_at', time_text(to_timestamp(v_begin_s)), 'started_at', time_text(v_now),
            'id', request->'id') END;
    END IF;

    INSERT INTO schedules
    VALUES (v_main.path, v_main.name, v_row.expression, v_row.done_s, v_row.next_s, v_row.epoch,
            v_row.running, v_row.last)
    ON CONFLICT (path, group_name) DO UPDATE
    SET (expression, done_s, next_s, epoch, running, last) =
        (excluded.expression, excluded.done_s, excluded.next_s, excluded.epoch, excluded.running,
         excluded.last);
    RETURN json_build_object('now_ms', floor(date_part('epoch', v_now) * 1000)::bigint,
                             'done_s', v_row.done_s, 'next_s', v_row.next_s, 'leads', v_leads,
                             'replaced', v_replaced);
END $$;

-- Admits a session to the partitions of `name`, unless one with another count has been admitted. A
-- session ends only when its work has stopped, so two counts are never at work together. A node asks
-- again on a new server, which may have lost the admission, but then has lost its later grants too.
CREATE OR REPLACE FUNCTION admit_partitions(request jsonb) RETURNS json
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    v_count integer := (request->>'count')::integer;
    v_other sessions;
BEGIN
    PERFORM begin_call(request);
    PERFORM lock_path(request->>'path');
    SELECT * INTO v_other FROM sessions
    WHERE path = request->>'path' AND ended IS NULL AND partitions_of = request->>'name'
      AND partitions <> v_count
    ORDER BY name LIMIT 1;
    IF FOUND THEN
        RETURN json_build_object('other_id', v_other.name, 'other_count', v_other.partitions);
    END IF;
    UPDATE sessions SET partitions_of = request->>'name', partitions = v_count
    WHERE id = (request->>'session')::bigint AND ended IS NULL;
    RETURN json_build_object('admitted', FOUND);
END $$;
