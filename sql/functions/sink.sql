-- One batch of `pgbaton sink`: the user's rows and the consumer's position commit together.

-- Whether the values of a tuple can have caused an error. A full sequence, a missing partition and
-- every error of another class would refuse good tuples too.
CREATE OR REPLACE FUNCTION is_about_values(p_sqlstate text, p_constraint text) RETURNS boolean
LANGUAGE sql IMMUTABLE AS $$
    SELECT left(p_sqlstate, 2) IN ('22', '23', '44', '54') AND p_sqlstate <> '2200H'
       AND NOT (p_sqlstate = '23514' AND p_constraint = '')
$$;

-- Whether an error can pass by itself, such as a deadlock or a full disk.
CREATE OR REPLACE FUNCTION is_passing(p_sqlstate text) RETURNS boolean LANGUAGE sql IMMUTABLE AS $$
    SELECT left(p_sqlstate, 2) IN ('08', '40', '53', '57', '58')
        OR p_sqlstate IN ('25006', '55P03')
$$;

-- Delivers tuples in order, `size` at a time. A part that fails is halved until the tuple at fault
-- stands alone, which also parts two tuples that an upsert cannot take in one statement. `done`
-- counts those that were delivered or skipped, and `failure` says why the next one cannot be.
CREATE OR REPLACE FUNCTION deliver_in_parts(
    p_request jsonb, p_target sink_target, p_positions bigint[], p_keys text[], p_lines text[],
    INOUT size integer, OUT done integer, OUT skipped json[], OUT unknown text[], OUT failure json)
LANGUAGE plpgsql AS $$
DECLARE
    v_until timestamptz := clock_timestamp() + interval '1 second';
    v_parts integer := 0;
    v_end integer;
    v_constraint text;
BEGIN
    SELECT 0, '{}', '{}' INTO done, skipped, unknown;
    -- Each part is a subtransaction, and more than 64 of them slow down every other session.
    WHILE done < cardinality(p_keys) AND v_parts < 50 LOOP
        v_end := least(done + size, cardinality(p_keys));
        BEGIN
            IF p_target.statement IS NOT NULL THEN
                PERFORM run_statement(p_target, p_positions[done + 1:v_end], p_keys[done + 1:v_end],
                                      p_lines[done + 1:v_end]);
            ELSE
                unknown := unknown || insert_tuples(p_target, p_lines[done + 1:v_end]::jsonb[]);
            END IF;
            done := v_end;
            size := least(2 * size, (p_request->>'max_tuples')::integer);
            v_parts := v_parts + 1;
        EXCEPTION WHEN OTHERS THEN
            GET STACKED DIAGNOSTICS v_constraint = CONSTRAINT_NAME;
            IF is_passing(SQLSTATE) THEN
                RAISE;
            ELSIF v_end - done > 1 THEN
                size := (v_end - done) / 2;
            ELSIF is_about_values(SQLSTATE, v_constraint) AND (p_request->'skip_bad')::boolean THEN
                done := v_end;
                skipped := skipped || json_build_object('key', p_keys[done], 'reason', SQLERRM);
                -- The server's log has it even if the reply is lost.
                RAISE WARNING 'pgbaton sink: consumer "%" skips the tuple with key %: %',
                    p_target.consumer, p_keys[done], SQLERRM;
            ELSE
                failure := json_build_object(
                    'kind', CASE WHEN is_about_values(SQLSTATE, v_constraint) THEN 'tuple' END,
                    'key', p_keys[v_end], 'reason', SQLERRM);
                RETURN;
            END IF;
        END;
        EXIT WHEN clock_timestamp() > v_until;
    END LOOP;
END $$;

-- The request has `into` or `sql`, and `size` as the last reply gave it. `server` is from that
-- reply too: on the same server, a consumer that is missing has been removed, and was not lost.
CREATE OR REPLACE FUNCTION sink_batch(request jsonb) RETURNS json LANGUAGE plpgsql
SET search_path FROM CURRENT SET jit = off AS $$
DECLARE
    v_server text := date_part('epoch', pg_postmaster_start_time());
    v_target sink_target;
    v_journal journals;
    v_next record;
    v_parts record;
BEGIN
    -- A deferred constraint would fail the commit, where no tuple can be told from another.
    SET CONSTRAINTS ALL IMMEDIATE;
    v_target := check_target(request);
    SELECT * INTO v_journal FROM journals
    WHERE path = request->>'path' AND group_name = request->>'group';
    IF NOT FOUND THEN
        RETURN json_build_object('missing', no_such_journal(request->>'path', request->>'group'));
    ELSIF v_target.statement IS NULL AND v_journal.format <> 'json' THEN
        RAISE EXCEPTION 'the journal has format %, so its tuples have no fields; use --sql',
            v_journal.format;
    END IF;
    v_next := next_tuples(v_journal, v_target.consumer, (request->>'max_tuples')::integer,
                          (request->>'max_bytes')::bigint, (request->'skip_gaps')::boolean);
    IF v_next.is_new AND request->>'server' = v_server THEN
        RAISE EXCEPTION 'consumer "%" has been removed; a new sink starts with the oldest tuple',
            v_target.consumer;
    END IF;
    v_parts := deliver_in_parts(request, v_target, v_next.positions, v_next.keys, v_next.lines,
                                (request->>'size')::integer);
    IF v_parts.done > 0 THEN
        PERFORM move_consumer(v_journal.id, v_target.consumer, v_next.positions[v_parts.done]);
    END IF;
    RETURN json_build_object(
        'server', v_server, 'consumer', v_target.consumer, 'gap', v_next.gap, 'size', v_parts.size,
        'delivered', v_parts.done - cardinality(v_parts.skipped), 'skipped', v_parts.skipped,
        'unknown', ARRAY(SELECT DISTINCT unnest(v_parts.unknown) ORDER BY 1),
        'failure', v_parts.failure, 'empty', v_next.positions IS NULL,
        'position', v_next.positions[v_parts.done],
        'lag', (SELECT (journal_lag(j, c.position)).tuples
                FROM journals j JOIN journal_consumers c ON c.journal = j.id
                WHERE j.id = v_journal.id AND c.name = v_target.consumer));
EXCEPTION WHEN OTHERS THEN
    IF is_passing(SQLSTATE) THEN
        RAISE;
    END IF;
    RETURN json_build_object('failure', json_build_object(
        'kind', CASE WHEN SQLSTATE = 'PB002' THEN 'gap'
                     WHEN SQLSTATE = '42501' AND v_target.consumer IS NOT NULL THEN 'rights' END,
        'reason', SQLERRM));
END $$;
