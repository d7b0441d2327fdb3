-- Elections that are due, but too many for one call or not possible yet.

-- The sessions of drained nodes that still own a main.
CREATE OR REPLACE FUNCTION draining_sessions(p_path text) RETURNS SETOF bigint
LANGUAGE sql STABLE AS $$
    SELECT s.id
    FROM drains d, LATERAL (SELECT id FROM sessions
                            WHERE path = p_path AND name = d.name AND ended IS NULL OFFSET 0) s
    WHERE d.path = p_path AND (SELECT led FROM paths WHERE path = p_path) ? s.id::text
$$;

-- Whether an ended session or a drained node still has groups that others should get.
CREATE OR REPLACE FUNCTION has_groups_to_hand_on(p_path text) RETURNS boolean
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN EXISTS (SELECT FROM sessions WHERE path = p_path AND ended IS NOT NULL)
           OR EXISTS (SELECT FROM draining_sessions(p_path));
END $$;

-- An ended session is deleted only once it is a candidate nowhere, and so owns nothing.
CREATE OR REPLACE FUNCTION remove_ended(p_path text, p_ended bigint[]) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM withdraw_witnesses(p_path, p_ended);
    WITH deleted AS (
        DELETE FROM sessions s
        WHERE id = ANY (p_ended)
          AND (SELECT true FROM candidates WHERE session = s.id LIMIT 1) IS NULL
        -- Not `ended_at`: that is when its work stopped, if it had any.
        RETURNING id, path, name, host, least(now(), lease_expires_at), ended, ended_detail)
    INSERT INTO departures
    SELECT * FROM deleted d
    WHERE ended <> 'resigned'
       OR (SELECT true FROM departures WHERE path = d.path AND name = d.name LIMIT 1)
    ON CONFLICT DO NOTHING;
END $$;

-- Holds elections for one batch of the backlog: the groups of ended sessions, then those of drained
-- nodes, then vacancies to try again. The batch is small so that no beat waits long behind it.
-- The caller holds the path's lock.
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
        PERFORM remove_ended(p_path, v_ended);
    END IF;
END $$;

-- Tells a node whether to call settle(), and how soon: null for no, 0 for new work, or else how
-- often the least tried of its vacancies has been tried, from which the node works out a pause.
CREATE OR REPLACE FUNCTION backlog_retries(p_path paths, p_session bigint, p_server server)
RETURNS integer LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN CASE
        WHEN has_groups_to_hand_on(p_path.path) THEN 0
        WHEN p_path.rebalance_at IS NOT NULL AND rebalancing_is_due(p_path, p_server) THEN 0
        WHEN p_server.quiet_ms = 0 AND NOT EXISTS (
            SELECT FROM drains
            WHERE path = p_path.path AND name = (SELECT name FROM session_by_id(p_session)))
        THEN (SELECT retries FROM mains m
              WHERE path_id = p_path.id AND retries IS NOT NULL
                AND coalesce(owner = p_session,
                             (SELECT standing = 'ready' FROM candidates
                              WHERE group_id = m.id AND session = p_session))
                AND (pin_in_force(pinned_to, pinned_until) IS NULL
                     OR pinned_to = (SELECT name FROM session_by_id(p_session)))
              ORDER BY retries LIMIT 1)
    END;
END $$;
