-- After an outage that cost all nodes their sessions, the first one back would be the only
-- candidate for every vacancy. So vacancies wait for the others, for at most a lease. Waiting is
-- always safe. The caller holds the path's lock.

-- Called when a node says that its session p_lost has run out. That was an outage, and not the
-- node's own trouble, if no other session has been renewed steadily since.
CREATE OR REPLACE FUNCTION await_nodes(p_lost sessions) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    v_now timestamptz := clock_timestamp();
    v_lease interval := milliseconds(p_lost.lease_ms);
    v_names text[];
    v_steady boolean;
BEGIN
    SELECT array_agg(DISTINCT name),
           bool_or(ended IS NULL AND lease_expires_at - v_now > milliseconds(lease_ms / 2)
                   AND coalesce(resumed_at, started_at) <= p_lost.lease_expires_at - v_lease / 2)
    INTO v_names, v_steady
    FROM sessions WHERE path = p_lost.path AND (ended IS NULL OR id = p_lost.id);
    IF v_steady OR cardinality(v_names) < 2 THEN
        RETURN;
    END IF;
    -- Only the first node back from each outage begins a wait.
    UPDATE paths SET (awaited, awaited_since, awaited_until) = (v_names, v_now, v_now + v_lease)
    WHERE path = p_lost.path
      AND (awaited_since BETWEEN p_lost.lease_expires_at - v_lease AND v_now) IS NOT TRUE;
END $$;

-- The names that vacancies still wait for. A node counts as back at its first beat, by when it has
-- had a fifth of a lease to join its groups.
CREATE OR REPLACE FUNCTION missing_nodes(p_path paths) RETURNS text[] LANGUAGE sql STABLE AS $$
    SELECT ARRAY(
        SELECT n FROM unnest(p_path.awaited) n
        WHERE clock_timestamp() >= p_path.awaited_since AND clock_timestamp() < p_path.awaited_until
          AND NOT EXISTS (SELECT FROM sessions
                          WHERE path = p_path.path AND name = n AND ended IS NULL AND beat > 0
                            AND lease_expires_at - clock_timestamp() > milliseconds(lease_ms / 2)))
$$;

-- Whether vacancies still wait. A wait that is over stays over, even if a node goes missing again.
CREATE OR REPLACE FUNCTION keep_awaiting(p_path paths) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    UPDATE paths SET awaited = NULL WHERE path = p_path.path AND missing_nodes(p_path) = '{}';
    RETURN NOT FOUND;
END $$;
