-- Loaded before sql/, with pg_catalog last on the search_path, so that the unchanged functions
-- there take the time, and the server's start, from the caller.
CREATE FUNCTION clock_timestamp() RETURNS timestamptz LANGUAGE sql AS $$
    SELECT 'epoch'::timestamptz + current_setting('mirror.wall_ms')::bigint * interval '1 ms'
$$;

CREATE FUNCTION now() RETURNS timestamptz LANGUAGE sql AS $$ SELECT clock_timestamp() $$;

CREATE FUNCTION pg_postmaster_start_time() RETURNS timestamptz LANGUAGE sql AS $$
    SELECT to_timestamp(current_setting('mirror.started')::integer)
$$;

SET mirror.wall_ms = 0;
SET mirror.started = 1;

CREATE FUNCTION moment(p_label text, p_at timestamptz) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    RETURN coalesce(' ' || p_label || '=' || in_milliseconds(p_at - 'epoch'), '');
END $$;

-- The same text as model_print_tables().
CREATE FUNCTION print_tables() RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    RETURN concat(
        (SELECT ' path_quiet=' || quiet_ms FROM paths),
        (SELECT string_agg(format(
            ' (%s call=%s%s led=%s%s%s%s%s)', s.id, s.last_call, moment('expires', s.lease_expires_at),
            coalesce((SELECT led->>s.id::text FROM paths), '0'),
            CASE WHEN s.ended IS NOT NULL THEN ' ended' END,
            (SELECT string_agg(' witness=' || w, '') FROM unnest(s.witnesses) w),
            moment('resumed', s.resumed_at),
            (SELECT string_agg(format(
                ' [%s %s priority=%s%s highest=%s%s%s%s%s]', left(m.name, 8), c.standing,
                c.priority, moment('since', c.since), c.highest_epoch, moment('fed', c.fed_since),
                moment('idle', c.idle_since), moment('unhealthy', c.unhealthy_at),
                moment('standing', coalesce(c.standing_since, c.since))), '' ORDER BY m.id)
             FROM candidates c JOIN mains m ON m.id = c.group_id WHERE c.session = s.id)),
            '' ORDER BY s.id)
         FROM sessions s),
        (SELECT string_agg(format(
            ' [%s version=%s main=%s guard=%s epoch=%s retries=%s%s%s%s]', left(m.name, 8), m.version,
            coalesce(m.owner, 0), coalesce(g.owner, 0), g.epoch, coalesce(m.retries, 0),
            CASE WHEN m.rebalances THEN ' rebalances' END, ' pin=' || m.pinned_to,
            moment('until', m.pinned_until)), '' ORDER BY m.id)
         FROM mains m JOIN guards g ON g.group_id = m.id),
        (SELECT moment('rebalance', rebalance_at)
                || moment('awaited', CASE WHEN awaited IS NOT NULL THEN awaited_until END)
         FROM paths));
END $$;
