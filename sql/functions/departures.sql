-- The trace that a node leaves when it crashes or loses its lease. work_off() writes it as it
-- deletes the session. No election reads it.

-- Each departure follows the opening of a session, which calls this and so bounds the table without
-- delaying a takeover. Many nodes may open theirs at once, and none waits for another.
CREATE OR REPLACE FUNCTION prune_departures(p_path text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM departures WHERE session = ANY (ARRAY(
        SELECT session FROM departures
        WHERE session = ANY (ARRAY(SELECT session FROM departures WHERE path = p_path
                                   ORDER BY ended_at DESC OFFSET 500))
        FOR UPDATE SKIP LOCKED));
END $$;

-- The names whose last session to end did so by a fault, within a day; the newest first.
CREATE OR REPLACE FUNCTION describe_lost_nodes(p_path text) RETURNS json[]
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN ARRAY(
        SELECT json_build_object('id', name, 'host', host, 'ended_at', time_text(ended_at),
                                 'reason', reason, 'detail', detail)
        FROM (SELECT DISTINCT ON (name) * FROM departures
              WHERE path = p_path AND ended_at > now() - interval '1 day'
              ORDER BY name, ended_at DESC) latest
        WHERE reason <> 'resigned' ORDER BY ended_at DESC LIMIT 50);
END $$;
