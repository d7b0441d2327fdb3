-- A node's calls about sessions. Each may arrive twice, or long after its caller gave up on it.

-- Makes this connection compile and plan the statements of a takeover in advance, which is more
-- than half of the first takeover's work. No path, session or group is named, so no row changes.
CREATE OR REPLACE FUNCTION rehearse_takeover(p_lease_ms integer) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    v_nobody jsonb := jsonb_build_object('lease_ms', p_lease_ms);
BEGIN
    PERFORM close_session(v_nobody), close_session(v_nobody || '{"brief": true}'),
            settle(v_nobody), poll(v_nobody), vacate_guards('{}'),
            fill_guards(NULL, '{}', '{}'), least_loaded('{0}', '{0}', '{0}'), channel(''),
            notice_of_change(0, 5, '{}', '{}'), remove_ended('', '{}');
END $$;

-- The same for the reply that tells a successor of its grant: it reads the path's last change.
CREATE OR REPLACE FUNCTION rehearse_reply(p_request jsonb, p_server server) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM poll(p_request || jsonb_build_object('server', p_server.id, 'seen', version - 1))
    FROM paths WHERE path = p_request->>'path';
END $$;

-- A node picks a new session id for each attempt, so a late attempt only makes a session that
-- nobody uses, and that expires.
CREATE OR REPLACE FUNCTION open_session(request jsonb) RETURNS json LANGUAGE plpgsql
SET search_path FROM CURRENT SET plan_cache_mode = force_generic_plan SET enable_seqscan = off
SET enable_bitmapscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off AS $$
DECLARE
    v_server server := begin_call(request);
    v_path text := request->>'path';
    v_lease_ms integer := (request->>'lease_ms')::integer;
BEGIN
    -- A commit that waits for a lost synchronous standby outlives its client. The node's later
    -- attempts time out here, instead of each taking another of the server's connections.
    PERFORM pg_advisory_xact_lock('sessions'::regclass::integer,
                                  hashtext(concat_ws('/', v_path, request->>'id')));
    IF (SELECT count(*) FROM live_sessions(v_path) WHERE lease_expires_at > now()) >= 500 THEN
        RETURN refusal('limit', 'this path has its limit of 500 nodes; use another path');
    END IF;
    IF NOT EXISTS (SELECT FROM paths WHERE path = v_path) THEN
        INSERT INTO paths (path) VALUES (v_path) ON CONFLICT DO NOTHING;
    END IF;
    INSERT INTO sessions (id, path, name, host, url, program_version, started_at, lease_ms,
                          lease_expires_at, ride_out_ms, heard_from, process_started_at)
    VALUES ((request->>'session')::bigint, v_path, request->>'id', request->>'host',
            request->>'url', request->>'version', now(), v_lease_ms,
            clock_timestamp() + milliseconds(v_lease_ms),
            coalesce((request->>'ride_out_ms')::integer, 0), v_server.id,
            now() - milliseconds((request->>'uptime_ms')::bigint))
    ON CONFLICT DO NOTHING;
    PERFORM prune_departures(v_path);
    PERFORM rehearse_takeover(v_lease_ms), rehearse_reply(request, v_server);
    RETURN reply(request, v_server);
END $$;

-- Renews all the node's groups at once. The caller counts it a success if the reply lists its
-- session. It does not ask whether the lease has passed: only expire_session() ends a lease, and
-- the row's lock lets just one of the two win.
CREATE OR REPLACE FUNCTION beat(request jsonb) RETURNS json LANGUAGE plpgsql
SET search_path FROM CURRENT SET plan_cache_mode = force_generic_plan SET enable_seqscan = off
SET enable_bitmapscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off AS $$
DECLARE
    v_server server := begin_call(request);
    v_row tid := lock_session((request->>'session')::bigint);
BEGIN
    UPDATE sessions
    SET last_call = (request->>'call')::bigint,
        beat = beat + 1,
        resumed_at = CASE WHEN lease_expires_at - clock_timestamp() > milliseconds(lease_ms / 2)
                          THEN resumed_at ELSE clock_timestamp() END,
        lease_expires_at = clock_timestamp() + milliseconds(lease_ms),
        seen = CASE WHEN (request->>'server')::bigint = v_server.id
                    THEN (request->>'seen')::bigint ELSE 0 END,
        progress = CASE WHEN NOT counter_raised THEN request->'progress' END,
        counter_raised = false,
        witnesses = CASE WHEN request ? 'witnesses' THEN live_witnesses(request->'witnesses')
                         ELSE '{}' END,
        heard_from = CASE WHEN (request->>'server')::bigint = v_server.id
                          THEN v_server.id ELSE heard_from END
    WHERE ctid = v_row AND ended IS NULL AND last_call < (request->>'call')::bigint;
    RETURN reply(request, v_server);
END $$;

-- Fetches the changes that the caller has not seen.
CREATE OR REPLACE FUNCTION poll(request jsonb) RETURNS json LANGUAGE plpgsql
SET search_path FROM CURRENT SET plan_cache_mode = force_generic_plan SET enable_seqscan = off
SET enable_bitmapscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off AS $$
DECLARE
    v_server server := begin_call(request);
BEGIN
    RETURN reply(request, v_server);
END $$;

-- Ends another node's session. The caller has watched `beat` stand still on this server for the
-- lease that replies gave it, so the owner's own deadline has passed whatever any wall clock says.
CREATE OR REPLACE FUNCTION expire_session(request jsonb) RETURNS json LANGUAGE plpgsql
SET search_path FROM CURRENT SET plan_cache_mode = force_generic_plan SET enable_seqscan = off
SET enable_bitmapscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off AS $$
DECLARE
    v_server server := begin_call(request);
BEGIN
    PERFORM lock_path(request->>'path');
    UPDATE sessions
    SET ended = 'lease_expired', ended_at = stopped_at(lease_expires_at, 0),
        ended_detail = CASE WHEN lease_expires_at - milliseconds(lease_ms) < v_server.noticed_at
                            THEN 'not renewed since the database restarted or failed over' END
    WHERE id = (request->>'target')::bigint AND ended IS NULL
      AND beat = (request->>'beat')::bigint
      AND v_server.id = (request->>'server')::bigint
      AND (lease_expires_at > clock_timestamp() + milliseconds(lease_ms)
           OR lease_expires_at <= clock_timestamp() - milliseconds(watched_lease_ms(
               lease_ms, ride_out_ms, witnesses, (request->>'session')::bigint) - lease_ms));
    IF FOUND THEN
        PERFORM work_off(request->>'path', v_server);
    ELSIF (request->>'target')::bigint = quiet_session()
          AND end_path_quiet(request->>'path', (request->>'server')::bigint) THEN
        v_server := begin_call(request);
        PERFORM work_off(request->>'path', v_server);
    END IF;
    RETURN reply(request, v_server);
END $$;

-- Ends the caller's present session, or an earlier one. It calls once that one's work has stopped.
CREATE OR REPLACE FUNCTION close_session(request jsonb) RETURNS json LANGUAGE plpgsql
SET search_path FROM CURRENT SET plan_cache_mode = force_generic_plan SET enable_seqscan = off
SET enable_bitmapscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off AS $$
DECLARE
    v_server server := begin_call(request);
BEGIN
    PERFORM lock_path(request->>'path');
    UPDATE sessions
    SET ended = request->>'reason', ended_detail = request->>'detail',
        ended_at = stopped_at(lease_expires_at + milliseconds(ride_out_ms),
                              (request->>'stopped_ms')::bigint)
    WHERE id = (request->>'target')::bigint AND ended IS NULL;
    IF FOUND AND request->>'reason' = 'lease_expired' THEN
        PERFORM await_nodes(s) FROM sessions s WHERE id = (request->>'target')::bigint;
    END IF;
    PERFORM work_off(request->>'path', v_server);
    IF EXISTS (SELECT FROM sessions WHERE id = (request->>'target')::bigint) THEN
        PERFORM announce(request->>'path', 0);
    END IF;
    -- The full reply would delay the commit, and so the successors.
    IF request ? 'brief' THEN
        RETURN json_build_object('server', v_server.id, 'seen', request->'seen');
    END IF;
    RETURN reply(request, v_server);
END $$;

-- For the warden of a dead node, once the node's work is dead too. It leaves the handing on to the
-- survivors, whose connections have the election's plans ready; the warden's is new.
CREATE OR REPLACE FUNCTION end_session(request jsonb) RETURNS json
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    UPDATE sessions
    SET ended = request->>'reason', ended_detail = request->>'detail',
        ended_at = stopped_at(lease_expires_at + milliseconds(ride_out_ms),
                              (request->>'stopped_ms')::bigint)
    WHERE id = (request->>'session')::bigint AND ended IS NULL;
    IF FOUND THEN
        PERFORM announce(request->>'path', 0);
    END IF;
    RETURN '{"ended": true}';
END $$;

-- Counts the quiet period down by what the caller has waited on its own clock, so that no step of
-- the server's clock can shorten it, and works off a batch of the backlog. Many nodes call this at
-- once, so it leaves the batch to whoever has the lock.
CREATE OR REPLACE FUNCTION settle(request jsonb) RETURNS json LANGUAGE plpgsql
SET search_path FROM CURRENT SET plan_cache_mode = force_generic_plan SET enable_seqscan = off
SET enable_bitmapscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off AS $$
DECLARE
    v_server server := begin_call(request);
    v_quiet_ms integer := (request->>'quiet_ms')::integer;
BEGIN
    IF v_server.id = (request->>'server')::bigint AND v_quiet_ms < v_server.quiet_ms THEN
        UPDATE server SET quiet_ms = least(quiet_ms, v_quiet_ms), written_by = own_xmin()
        WHERE id = v_server.id AND written_by = xmin::text::bigint;
        v_server := begin_call(request);
    END IF;
    IF NOT lock_path(request->>'path', p_wait => false) THEN
        RETURN reply(request, v_server, p_yielded => true);
    END IF;
    PERFORM rebalance_batch(p, v_server) FROM paths p
    WHERE path = request->>'path' AND rebalance_at IS NOT NULL;
    PERFORM work_off(request->>'path', v_server);
    RETURN reply(request, v_server);
END $$;
