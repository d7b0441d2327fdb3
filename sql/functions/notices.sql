-- Notifications. Each has a path's new version, or 0 if there is work for settle(). If hundreds of
-- nodes answered one at once, the one that has to take over would wait behind the others. So in a
-- path of more than four nodes, their number follows, and then the sessions that should call at
-- once. The others spread their calls. Released nodes read only the first number.

CREATE OR REPLACE FUNCTION notice_text(p_version bigint, p_nodes integer, p_concerned bigint[])
RETURNS text LANGUAGE sql STABLE AS $$
    SELECT CASE WHEN p_nodes > 4 AND cardinality(p_concerned) <= 100
                THEN array_to_string(ARRAY[p_version, p_nodes] || p_concerned, ' ')
                ELSE p_version::text END
$$;

-- Any node can settle, so it names those that have last shown that they are alive.
CREATE OR REPLACE FUNCTION notice_of_work(p_path text) RETURNS text LANGUAGE plpgsql STABLE AS $$
DECLARE
    v_live bigint[] := ARRAY(SELECT id FROM live_sessions(p_path)
                             ORDER BY lease_expires_at - milliseconds(lease_ms) DESC, id);
BEGIN
    RETURN notice_text(0, cardinality(v_live), v_live[:3]);
END $$;

-- It names those that own the main or the guard of one of p_groups, or are about to get a main.
CREATE OR REPLACE FUNCTION notice_of_change(p_version bigint, p_nodes integer, p_groups bigint[],
                                            p_new_owners bigint[])
RETURNS text LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF p_nodes <= 4 THEN
        RETURN p_version;
    END IF;
    RETURN notice_text(p_version, p_nodes, ARRAY(
        SELECT DISTINCT owner
        FROM (SELECT owner FROM mains WHERE id = ANY (p_groups)
              UNION ALL SELECT owner FROM guards WHERE group_id = ANY (p_groups)
              UNION ALL SELECT unnest(p_new_owners)) owners
        WHERE owner IS NOT NULL ORDER BY owner));
END $$;

CREATE OR REPLACE FUNCTION announce(p_path text, p_version bigint) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_notify(channel(p_path), CASE WHEN p_version = 0 THEN notice_of_work(p_path)
                                            ELSE p_version::text END);
END $$;
