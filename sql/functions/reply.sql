-- The reply to every call of a node. Older nodes read it too, so new fields go at the end of an
-- array. It has at most 12,000 bytes, apart from the list of all sessions that a released node
-- needs. That fits in the socket's buffer, so a frozen client cannot hold up a commit.
--
-- The sessions take at most 4,500 of them. The rest has room for the largest group, or else for a
-- beat's offers. What a report is told about its claims can take nearly all, and then goes in place
-- of the other nodes' sessions. Groups that find no room come with the next call.

CREATE OR REPLACE FUNCTION bytes_sent(p_value json) RETURNS integer
LANGUAGE sql STABLE AS $$ SELECT coalesce(octet_length(convert_to(p_value::text, 'UTF8')), 0) $$;

-- The groups that changed after p_seen and the live owners of their guards, as far as they fit in
-- p_room bytes; with p_at_least_one, the first in any case. `upto` is null if that is all of them.
CREATE OR REPLACE FUNCTION changed_groups(p_path paths, p_caller bigint, p_seen bigint,
                                          p_room integer, p_at_least_one boolean,
                                          OUT groups json, OUT owners json, OUT upto bigint)
LANGUAGE plpgsql STABLE AS $$
BEGIN
    WITH changed AS (
        SELECT m.version,
               json_build_array(m.name, m.owner, g.owner, g.epoch, m.reason, m.starved, g.mark,
                                g.behind_ms, m.blocked_by, c.fed_ms,
                                m.forgotten_at IS NOT NULL) AS item,
               CASE WHEN row_number() OVER (PARTITION BY g.owner ORDER BY m.version) = 1 THEN
                   (SELECT json_build_array(id, name, url, watched_lease_ms(
                               lease_ms, ride_out_ms, witnesses, p_caller))
                    FROM session_by_id(g.owner) WHERE ended IS NULL) END AS owner
        FROM (SELECT * FROM mains WHERE path_id = p_path.id AND version > p_seen
              ORDER BY version LIMIT 120) m, -- more than can fit, at 100 bytes each
             LATERAL (SELECT * FROM guards WHERE group_id = m.id OFFSET 0) g
             -- For how long the feed has reached the owner of main. A candidate that waited for its
             -- first tuple has missed none, unless that wait was over a period.
             LEFT JOIN LATERAL (
                 SELECT greatest(in_milliseconds(now() - greatest(least(since, fed_since),
                                     fed_since - milliseconds(period_ms))), 0) AS fed_ms
                 FROM candidates
                 WHERE group_id = m.id AND session = m.owner AND fed_since IS NOT NULL
                 OFFSET 0) c ON true
    ), page AS (
        SELECT *, sum(greatest(bytes_sent(item) + bytes_sent(owner) + 4, 100)) OVER so_far <= p_room
                  OR p_at_least_one AND row_number() OVER so_far = 1 AS fits
        FROM changed
        WINDOW so_far AS (ORDER BY version ROWS UNBOUNDED PRECEDING)
    )
    SELECT json_agg(item ORDER BY version) FILTER (WHERE fits),
           json_agg(owner ORDER BY version) FILTER (WHERE fits AND owner IS NOT NULL),
           CASE WHEN bool_or(NOT fits) THEN coalesce(max(version) FILTER (WHERE fits), p_seen) END
    INTO groups, owners, upto FROM page;
END $$;

-- Every group is named, and those that fit in p_room bytes keep their old values.
CREATE OR REPLACE FUNCTION fit_changed_settings(p_changes json[], p_room integer) RETURNS json
LANGUAGE sql STABLE AS $$
    SELECT to_json(array_agg(CASE WHEN bytes <= p_room THEN change ELSE bare END))
    FROM (SELECT change, bare,
                 sum(bytes_sent(bare) + 1) OVER ()
                 + sum(bytes_sent(change) - bytes_sent(bare)) OVER (ORDER BY place) AS bytes
          FROM unnest(p_changes) WITH ORDINALITY u (change, place),
               json_build_object('name', change->'name') bare) c
$$;

-- STABLE, so all of it is from one snapshot. Versions of another server mean nothing here.
CREATE OR REPLACE FUNCTION reply(p_request jsonb, p_server server, p_yielded boolean DEFAULT false,
                                 p_rejected text[] DEFAULT NULL,
                                 p_settings_changed json[] DEFAULT NULL)
RETURNS json LANGUAGE plpgsql STABLE AS $$
DECLARE
    v_path paths := (SELECT p FROM paths p WHERE path = p_request->>'path');
    v_seen bigint := (p_request->>'seen')::bigint;
    v_caller bigint := (p_request->>'session')::bigint;
    v_retries integer := backlog_retries(v_path, v_caller, p_server);
    v_about_claims boolean := p_rejected IS NOT NULL OR cardinality(p_settings_changed) > 0 IS TRUE;
    v_sessions record := show_sessions(p_request, v_path, p_server, v_about_claims);
    v_offers json := CASE WHEN p_request ? 'witnesses' THEN offer_witnesses(v_caller) END;
    v_room integer := 12000 - 320 -- for the names of the fields, and the numbers
        - bytes_sent(to_json(CASE WHEN p_request ? 'watch' THEN v_sessions.items END))
        - bytes_sent(to_json(v_sessions.gone)) - bytes_sent(v_offers)
        - bytes_sent(to_json(p_rejected));
    v_quiet_ms integer := p_server.quiet_ms;
    v_settings json;
    v_groups json;
    v_owners json;
    v_upto bigint;
BEGIN
    IF v_about_claims THEN
        v_settings := fit_changed_settings(p_settings_changed, v_room);
    END IF;
    IF (p_request->>'server')::bigint = p_server.id AND v_seen < v_path.version THEN
        SELECT * INTO v_groups, v_owners, v_upto
        FROM changed_groups(v_path, v_caller, v_seen, v_room - bytes_sent(v_settings),
                            NOT v_about_claims AND v_offers IS NULL);
    END IF;
    -- Nodes count down the server's quiet period only, and not the path's.
    IF v_path.quiet_ms IS NOT NULL THEN
        v_quiet_ms := coalesce((SELECT quiet_ms FROM server WHERE only_row AND id = p_server.id),
                               v_quiet_ms);
    END IF;

    RETURN json_build_object(
        'server', p_server.id,
        'quiet_ms', v_quiet_ms,
        'seen', coalesce(v_upto, v_path.version),
        'more', v_upto IS NOT NULL,
        'retries', CASE WHEN p_yielded AND v_retries = 0 THEN 1 ELSE v_retries END,
        'sessions', v_sessions.items,
        'gone', v_sessions.gone,
        'more_below', v_sessions.more_below,
        'offers', v_offers,
        'groups', v_groups,
        'owners', v_owners,
        'rejected', p_rejected,
        'settings_changed', v_settings);
END $$;
