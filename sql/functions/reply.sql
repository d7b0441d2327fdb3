-- The reply to every call of a node. Older nodes read it too, so new fields go at the end of an
-- array. It is small enough for the socket's buffer, so a frozen client cannot hold up a commit.

-- All live sessions, and the next page of groups that changed after the version that the caller
-- has seen. STABLE, so both are from one snapshot. Versions of another server mean nothing here.
CREATE OR REPLACE FUNCTION reply(p_request jsonb, p_server server, p_yielded boolean DEFAULT false,
                                 p_rejected text[] DEFAULT NULL,
                                 p_settings_changed json[] DEFAULT NULL)
RETURNS json LANGUAGE plpgsql STABLE AS $$
DECLARE
    v_path paths := (SELECT p FROM paths p WHERE path = p_request->>'path');
    v_seen bigint := (p_request->>'seen')::bigint;
    v_caller bigint := (p_request->>'session')::bigint;
    v_retries integer := backlog_retries(v_path, v_caller, p_server);
    v_groups json;
    v_holders bigint[];
    v_owners json;
    v_upto bigint;
    v_more boolean;
BEGIN
    IF (p_request->>'server')::bigint = p_server.id AND v_seen < v_path.version THEN
        SELECT json_agg(item ORDER BY version) FILTER (WHERE fits),
               array_agg(holder) FILTER (WHERE fits), max(version) FILTER (WHERE fits),
               bool_or(NOT fits)
        INTO v_groups, v_holders, v_upto, v_more
        FROM (SELECT m.version, g.owner AS holder,
                     json_build_array(m.name, m.owner, g.owner, g.epoch, m.reason, m.starved,
                                      g.mark, g.behind_ms, m.blocked_by, c.fed_ms,
                                      m.forgotten_at IS NOT NULL) AS item,
                     sum(90 + octet_length(concat(m.name, g.mark, m.blocked_by)))
                         OVER (ORDER BY m.version ROWS UNBOUNDED PRECEDING) <= 12000 AS fits
              FROM (SELECT * FROM mains WHERE path_id = v_path.id AND version > v_seen
                    ORDER BY version LIMIT 135) m, -- one more than can fit
                   LATERAL (SELECT * FROM guards WHERE group_id = m.id OFFSET 0) g
                   -- For how long the feed has reached the owner of main. A candidate that waited
                   -- for its first tuple has missed none, unless that wait was over a period.
                   LEFT JOIN LATERAL (
                       SELECT greatest(in_milliseconds(now() - greatest(least(since, fed_since),
                                           fed_since - milliseconds(period_ms))), 0) AS fed_ms
                       FROM candidates
                       WHERE group_id = m.id AND session = m.owner AND fed_since IS NOT NULL
                       OFFSET 0) c ON true) page;
        SELECT json_agg(json_build_array(id, name, url)) INTO v_owners
        FROM sessions WHERE id = ANY (v_holders);
    END IF;

    RETURN json_build_object(
        'server', p_server.id,
        -- Nodes count down the server's quiet period only, and not the path's.
        'quiet_ms', CASE WHEN v_path.quiet_ms IS NULL THEN p_server.quiet_ms
                         ELSE coalesce((SELECT quiet_ms FROM server
                                        WHERE only_row AND id = p_server.id), p_server.quiet_ms)
                    END,
        'seen', CASE WHEN v_more THEN v_upto ELSE v_path.version END,
        'more', v_more,
        'retries', CASE WHEN p_yielded AND v_retries = 0 THEN 1 ELSE v_retries END,
        'sessions', (SELECT json_agg(json_build_array(id, beat, lease_ms, seen, progress)
                                     ORDER BY id)
                     FROM (SELECT id, beat, seen, progress,
                                  watched_lease_ms(lease_ms, ride_out_ms, witnesses, v_caller)
                           FROM sessions WHERE path = v_path.path AND ended IS NULL
                           UNION ALL
                           SELECT quiet_session(), 0, 0, NULL, v_path.quiet_ms
                           WHERE v_path.quiet_server = p_server.id
                             AND all_have_heard(v_path.path, p_server.id)
                          ) s (id, beat, seen, progress, lease_ms)),
        'offers', CASE WHEN p_request ? 'witnesses' THEN offer_witnesses(v_caller) END,
        'groups', v_groups,
        'owners', v_owners,
        'rejected', p_rejected,
        'settings_changed', p_settings_changed);
END $$;
