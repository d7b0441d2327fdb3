-- What `status`, `doctor` and the metrics say about journals. These write nothing.

CREATE OR REPLACE FUNCTION no_such_journal(p_path text, p_group text) RETURNS text
LANGUAGE sql IMMUTABLE AS $$
    SELECT format('group "%s" has no journal', p_group)
        || coalesce(' under path "' || nullif(p_path, '') || '"', '')
$$;

-- What the journal holds after a position. `bytes` counts whole blocks, as pruning does. `ratio` is
-- how near the next tuple is to being pruned, by age or by size: it goes at 1.
CREATE OR REPLACE FUNCTION journal_lag(p_journal journals, p_position bigint, OUT tuples bigint,
                                       OUT bytes bigint, OUT ms bigint, OUT ratio numeric)
LANGUAGE plpgsql STABLE AS $$
BEGIN
    SELECT p_journal.written_tuples - tuples_before
               - greatest(p_position - last_position + tuple_count, 0),
           p_journal.written_bytes - bytes_before, in_milliseconds(clock_timestamp() - received_at)
    INTO tuples, bytes, ms
    FROM journal_blocks
    WHERE journal = p_journal.id AND last_position > greatest(p_position, p_journal.pruned_position)
    ORDER BY last_position LIMIT 1;
    tuples := greatest(tuples, 0);
    bytes := greatest(bytes, 0);
    ms := greatest(ms, 0);
    ratio := CASE WHEN p_position < p_journal.pruned_position THEN 1
                  ELSE least(trunc(greatest(ms::numeric / p_journal.keep_ms,
                                            bytes::numeric / p_journal.size_bytes), 3), 1) END;
END $$;

CREATE OR REPLACE FUNCTION describe_journal(p_journal journals) RETURNS json
LANGUAGE plpgsql STABLE AS $$
DECLARE
    v_all record := journal_lag(p_journal, p_journal.pruned_position);
BEGIN
    RETURN json_build_object(
        'tuples', v_all.tuples, 'bytes', v_all.bytes, 'age_ms', v_all.ms,
        'limit_bytes', p_journal.size_bytes, 'limit_ms', p_journal.keep_ms,
        'consumers', ARRAY(
            SELECT json_build_object(
                'name', c.name, 'lag_tuples', lag.tuples, 'lag_ms', lag.ms, 'lag_ratio', lag.ratio,
                'overtaken', c.position < p_journal.pruned_position,
                'moved_at', time_text(c.moved_at))
            FROM journal_consumers c, journal_lag(p_journal, c.position) lag
            WHERE c.journal = p_journal.id AND c.name <> '' ORDER BY c.name));
END $$;

-- A page of the path's journals. A beat may be waiting behind this call, so the page ends once it
-- has taken a tenth of the caller's lease.
CREATE OR REPLACE FUNCTION list_journals(request jsonb) RETURNS json LANGUAGE plpgsql STABLE
SET search_path FROM CURRENT SET plan_cache_mode = force_generic_plan SET enable_seqscan = off
SET enable_bitmapscan = off SET jit = off AS $$
DECLARE
    v_until timestamptz := clock_timestamp()
                           + milliseconds(coalesce((request->>'lease_ms')::integer, 10000) / 10);
    v_journal journals;
    v_page json[] := '{}';
BEGIN
    FOR v_journal IN SELECT * FROM journals
                     WHERE path = request->>'path' AND group_name > coalesce(request->>'after', '')
                     ORDER BY group_name LOOP
        v_page := v_page || json_build_object('group', v_journal.group_name,
                                              'journal', describe_journal(v_journal));
        IF cardinality(v_page) = 100 OR clock_timestamp() > v_until THEN
            RETURN json_build_object('journals', v_page, 'next', v_journal.group_name);
        END IF;
    END LOOP;
    RETURN json_build_object('journals', v_page);
END $$;

-- Who keeps vacuum from removing what the journals have pruned, oldest first. A snapshot counts as
-- old after five minutes, or once a journal has pruned all that it had when the snapshot began.
-- The server hides the times of other roles, so there it is old after 10,000 transactions.
CREATE OR REPLACE FUNCTION list_old_snapshots(request jsonb) RETURNS json LANGUAGE sql STABLE
SET search_path FROM CURRENT AS $$
    WITH holders (holder, since, age) AS (
        SELECT format('backend %s of role %s', pid, usename)
                   || coalesce(' (' || nullif(application_name, '') || ')', ''),
               xact_start, greatest(age(backend_xmin), age(backend_xid))
        FROM pg_stat_activity
        WHERE usename IS NOT NULL AND pid <> pg_backend_pid()
          AND (datname = current_database() OR datname IS NULL)
        UNION ALL
        SELECT format('prepared transaction %L', gid), prepared, age(transaction)
        FROM pg_prepared_xacts WHERE database = current_database()
        UNION ALL
        SELECT format('replication slot %s', slot_name), NULL, age(xmin) FROM pg_replication_slots),
    oldest_blocks (age) AS (
        SELECT (SELECT age(xmin) FROM journal_blocks
                WHERE journal = j.id AND last_position > j.pruned_position
                ORDER BY last_position LIMIT 1)
        FROM journals j WHERE path = request->>'path' AND pruned_tuples > 0)
    SELECT json_build_object('holders', ARRAY(
        SELECT json_build_object('holder', holder, 'transactions', age)
        FROM holders
        WHERE age > 0 AND (coalesce(since < now() - interval '5 minutes', age > 10000)
                           OR age > (SELECT min(age) FROM oldest_blocks WHERE age > 0))
        ORDER BY age DESC LIMIT 3))
$$;
