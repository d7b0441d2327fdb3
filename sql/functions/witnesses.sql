-- The database's part in riding out an outage. server/election/witnesses.h has the nodes' part, and
-- the argument for both.

-- For how long p_watcher must see a session's counter stand still. A node with witnesses may count
-- for `ride-out` beyond its last beat, and only they know whether it does. The ninth is for clock
-- rates.
CREATE OR REPLACE FUNCTION watched_lease_ms(p_lease_ms integer, p_ride_out_ms integer,
                                            p_witnesses bigint[], p_watcher bigint)
RETURNS integer LANGUAGE sql IMMUTABLE AS $$
    SELECT CASE WHEN p_witnesses = '{}' OR p_watcher = ANY (p_witnesses) THEN p_lease_ms
                ELSE p_lease_ms + p_ride_out_ms * 10 / 9 END
$$;

-- The witnesses of a beat, without those that have ended. The node still needs all that it named.
CREATE OR REPLACE FUNCTION live_witnesses(p_named jsonb) RETURNS bigint[]
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN ARRAY(SELECT id FROM jsonb_array_elements_text(p_named) n, session_by_id(n::bigint)
                 WHERE ended IS NULL ORDER BY id);
END $$;

CREATE OR REPLACE FUNCTION could_witness(p_other sessions, p_own sessions) RETURNS boolean
LANGUAGE sql IMMUTABLE AS $$
    SELECT p_other.path = p_own.path AND p_other.ended IS NULL AND p_other.id <> p_own.id
           AND p_other.ride_out_ms > 0 AND p_other.lease_ms = p_own.lease_ms
           AND p_other.url IS NOT NULL
$$;

-- The sessions that could be a node's witnesses, the best first: those on other hosts, then those
-- that it has, then those below it by id, round the ring, which spreads the duty. It chooses among
-- those that it has and the next 16. There are eight, or fewer if names and URLs are very long.
CREATE OR REPLACE FUNCTION offer_witnesses(p_session bigint) RETURNS json
LANGUAGE plpgsql STABLE AS $$
DECLARE
    v_own sessions := (SELECT s FROM session_by_id(p_session) s WHERE ended IS NULL);
    v_offers json[] := ARRAY(
        SELECT json_build_array(id, name, url)
        FROM (SELECT id, name, url, host FROM unnest(v_own.witnesses) w, session_by_id(w) s
              WHERE could_witness(s, v_own)
              UNION
              (SELECT id, name, url, host
               FROM (SELECT * FROM walk_sessions(v_own.path, p_below => v_own.id) UNION ALL
                     SELECT * FROM walk_sessions(v_own.path, p_above => v_own.id)) s
               WHERE could_witness(s, v_own) LIMIT 16)) near
        ORDER BY host = v_own.host, id <> ALL (v_own.witnesses), id > v_own.id, id DESC LIMIT 8);
BEGIN
    WHILE bytes_sent(to_json(v_offers)) > 7000 LOOP
        v_offers := v_offers[:cardinality(v_offers) - 1];
    END LOOP;
    RETURN to_json(v_offers);
END $$;

-- A session that has ended confirms nothing, so those that name it cannot ride, and return to an
-- ordinary lease. Their counters rise, so that every watch starts after the last confirmation.
-- Nodes count `progress` from the previous rise, so there is none until the second beat from now.
CREATE OR REPLACE FUNCTION withdraw_witnesses(p_path text, p_ended bigint[]) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    UPDATE sessions SET witnesses = '{}', beat = beat + 1, counter_raised = true, progress = NULL
    WHERE id = ANY (ARRAY(SELECT id FROM live_sessions(p_path) WHERE witnesses && p_ended))
      AND ended IS NULL AND witnesses && p_ended;
END $$;

-- A leader whose grant a new server has lost may be riding. So a path that has nodes with
-- `ride-out` stays quiet until each of them has heard from this server or has ended, and for one
-- lease more. By then such a leader has stopped: it has learnt of the loss, or a witness has.
CREATE OR REPLACE FUNCTION quieten_paths(p_server bigint) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    UPDATE paths p
    SET quiet_server = p_server,
        quiet_ms = greatest(quiet_ms, (SELECT max(lease_ms) FROM sessions
                                       WHERE path = p.path AND ride_out_ms > 0))
    WHERE quiet_ms IS NOT NULL OR path IN (SELECT path FROM sessions WHERE ride_out_ms > 0);
END $$;

-- That last lease has to pass on a node's clock, and the node may be a released one. So replies
-- list it as a session that never beats, under an id that no node can have, and whoever expires
-- that session ends the path's quiet period.
CREATE OR REPLACE FUNCTION quiet_session() RETURNS bigint
LANGUAGE sql IMMUTABLE AS $$ SELECT (1::bigint << 52) + 1 $$;

-- Once true it stays so, because a session that opens on this server has heard from it.
CREATE OR REPLACE FUNCTION all_have_heard(p_path text, p_server bigint) RETURNS boolean
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN NOT EXISTS (SELECT FROM sessions
                       WHERE path = p_path AND ended IS NULL AND ride_out_ms > 0
                         AND heard_from IS DISTINCT FROM p_server);
END $$;

-- Returns whether the path had a quiet period on the server that the caller watched.
CREATE OR REPLACE FUNCTION end_path_quiet(p_path text, p_server bigint) RETURNS boolean
LANGUAGE plpgsql AS $$
BEGIN
    UPDATE paths SET quiet_server = NULL, quiet_ms = NULL
    WHERE path = p_path AND quiet_server = p_server;
    RETURN FOUND;
END $$;
