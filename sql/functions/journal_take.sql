-- Named consumers, which read a journal in SQL. These functions run with the caller's rights.
--
-- A consumer's position is a row in the same database as whatever it does with the tuples. So the
-- two commit together, and a new server that has lost commits has lost both or neither.

CREATE OR REPLACE VIEW tuples AS
SELECT j.path, j.group_name, b.last_position - b.tuple_count + t.n AS position, t.key, t.line,
       b.received_at
FROM journals j
JOIN journal_blocks b ON b.journal = j.id AND b.last_position > j.pruned_position,
     unnest(b.keys, (string_to_array(b.lines, E'\n'))[:b.tuple_count])
     WITH ORDINALITY t (key, line, n);

-- Locks a consumer's row until commit, and returns its position. A consumer that is not there is
-- added, and the result is null. The row of `journals` stays unlocked, so no writer ever waits.
CREATE OR REPLACE FUNCTION lock_consumer(p_journal journals, p_name text) RETURNS bigint
LANGUAGE plpgsql AS $$
DECLARE
    v_position bigint;
BEGIN
    LOOP
        SELECT position INTO v_position FROM journal_consumers
        WHERE journal = p_journal.id AND name = p_name FOR UPDATE;
        IF FOUND THEN
            RETURN v_position;
        END IF;
        IF (SELECT count(*) FROM journal_consumers
            WHERE journal = p_journal.id AND name NOT IN ('', p_name)) >= 100 THEN
            RAISE program_limit_exceeded USING
                MESSAGE = 'this journal has its limit of 100 named consumers',
                HINT = 'forget_consumer() removes one that is no longer used.';
        END IF;
        INSERT INTO journal_consumers (journal, name, position)
        VALUES (p_journal.id, p_name, p_journal.pruned_position) ON CONFLICT DO NOTHING;
        IF FOUND THEN
            RETURN NULL;
        END IF;
    END LOOP;
END $$;

-- The tuples after a position, or from the oldest on, as arrays of one length. `gap` says that
-- some in between have been pruned. It is STABLE, so the check and the read see one snapshot.
CREATE OR REPLACE FUNCTION read_tuples(
    p_journal integer, p_position bigint, p_max_tuples integer, p_max_bytes bigint,
    OUT gap boolean, OUT start bigint, OUT positions bigint[], OUT keys text[], OUT lines text[])
LANGUAGE plpgsql STABLE AS $$
DECLARE
    v_block record;
    v_last bigint;
    v_had integer; -- how many tuples of the first block the consumer has had
    v_count bigint := 0;
    v_bytes bigint := 0;
BEGIN
    SELECT coalesce(p_position < pruned_position, false), greatest(p_position, pruned_position)
    INTO STRICT gap, start FROM journals WHERE id = p_journal;
    FOR v_block IN SELECT last_position, tuple_count, octet_length(b.lines) AS bytes
                   FROM journal_blocks b WHERE journal = p_journal AND last_position > start
                   ORDER BY last_position LIMIT p_max_tuples LOOP
        v_bytes := v_bytes + v_block.bytes;
        EXIT WHEN v_count - v_had >= p_max_tuples OR v_last IS NOT NULL AND v_bytes > p_max_bytes;
        v_had := coalesce(v_had, greatest(start - v_block.last_position + v_block.tuple_count, 0));
        v_count := v_count + v_block.tuple_count;
        v_last := v_block.last_position;
    END LOOP;
    v_count := least(v_count, v_had + p_max_tuples::bigint);

    WITH blocks AS NOT MATERIALIZED (
        SELECT * FROM journal_blocks
        WHERE journal = p_journal AND last_position > start AND last_position <= v_last
        ORDER BY last_position)
    SELECT (ARRAY(SELECT generate_series(last_position - tuple_count + 1, last_position)
                  FROM blocks))[v_had + 1:v_count],
           (ARRAY(SELECT unnest(b.keys) FROM blocks b))[v_had + 1:v_count],
           (string_to_array((SELECT string_agg(b.lines, '') FROM blocks b),
                            E'\n'))[v_had + 1:v_count]
    INTO positions, keys, lines;
END $$;

-- Locks a consumer and reads its next tuples; move_consumer() then records how far it got. The
-- arrays are null if there are none. `is_new` says that the consumer was added just now.
CREATE OR REPLACE FUNCTION next_tuples(
    p_journal journals, p_name text, p_max_tuples integer, p_max_bytes bigint, p_skip_gaps boolean,
    OUT is_new boolean, OUT gap boolean, OUT positions bigint[], OUT keys text[], OUT lines text[])
LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan SET enable_seqscan = off
SET enable_bitmapscan = off SET jit = off AS $$
DECLARE
    v_position bigint;
    v_start bigint;
BEGIN
    IF (octet_length(p_name) BETWEEN 1 AND 200 AND p_name !~ '[[:cntrl:]]') IS NOT TRUE THEN
        RAISE invalid_parameter_value USING
            MESSAGE = 'a consumer needs a name of 1 to 200 bytes, without control characters';
    END IF;
    -- A row lock is a write, which a consumer that polls an idle journal should not cost.
    IF EXISTS (SELECT FROM journal_consumers c JOIN journals j ON j.id = c.journal
               WHERE j.id = p_journal.id AND c.name = p_name AND c.position >= j.pruned_position
                 AND NOT EXISTS (SELECT FROM journal_blocks
                                 WHERE journal = j.id AND last_position > c.position OFFSET 0)) THEN
        SELECT false, false INTO is_new, gap;
        RETURN;
    END IF;
    v_position := lock_consumer(p_journal, p_name);
    is_new := v_position IS NULL;
    SELECT * INTO gap, v_start, positions, keys, lines
    FROM read_tuples(p_journal.id, v_position, p_max_tuples, p_max_bytes);
    IF gap AND p_skip_gaps IS NOT TRUE THEN
        RAISE EXCEPTION 'the journal of group "%" has pruned tuples that consumer "%" has not had',
            p_journal.group_name, p_name
            USING ERRCODE = 'PB002', HINT = 'skip_gaps => true goes on with the oldest tuple.';
    END IF;
    IF gap OR is_new THEN
        PERFORM move_consumer(p_journal.id, p_name, v_start);
    END IF;
END $$;

CREATE OR REPLACE FUNCTION move_consumer(p_journal integer, p_name text, p_position bigint)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    UPDATE journal_consumers SET (position, moved_at) = (p_position, now())
    WHERE journal = p_journal AND name = p_name AND position < p_position;
END $$;

-- The next tuples of a consumer, in order. Its position moves in the caller's transaction.
CREATE OR REPLACE FUNCTION take(group_name text, consumer text, max_tuples integer DEFAULT 1000,
                                path text DEFAULT '', skip_gaps boolean DEFAULT false)
RETURNS TABLE ("position" bigint, key text, line text)
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    v_journal journals := (SELECT j FROM journals j
                           WHERE j.path = take.path AND j.group_name = take.group_name);
    v_next record;
BEGIN
    IF (max_tuples > 0) IS NOT TRUE THEN
        RAISE invalid_parameter_value USING MESSAGE = 'max_tuples must be at least 1';
    ELSIF v_journal.id IS NULL THEN
        RAISE undefined_object USING MESSAGE = no_such_journal(take.path, take.group_name);
    END IF;
    v_next := next_tuples(v_journal, consumer, max_tuples, 67108864, skip_gaps);
    IF v_next.gap THEN
        RAISE WARNING 'consumer "%" skips tuples that the journal of group "%" has pruned',
            consumer, take.group_name;
    END IF;
    IF v_next.positions IS NOT NULL THEN
        PERFORM move_consumer(v_journal.id, consumer,
                              v_next.positions[cardinality(v_next.positions)]);
        RETURN QUERY SELECT unnest(v_next.positions), unnest(v_next.keys), unnest(v_next.lines);
    END IF;
END $$;

-- Removes a named consumer, and says whether there was one.
CREATE OR REPLACE FUNCTION forget_consumer(group_name text, consumer text, path text DEFAULT '')
RETURNS boolean LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    DELETE FROM journal_consumers c USING journals j
    WHERE j.path = forget_consumer.path AND j.group_name = forget_consumer.group_name
      AND c.journal = j.id AND c.name = consumer AND c.name <> '';
    RETURN FOUND;
END $$;

CREATE OR REPLACE FUNCTION remove_consumer(request jsonb) RETURNS json LANGUAGE sql
SET search_path FROM CURRENT AS $$
    SELECT CASE WHEN forget_consumer(request->>'group', request->>'consumer', request->>'path')
                THEN '{"removed": true}'
                ELSE refusal('not_found', format('group "%s" has no consumer named "%s"',
                                                 request->>'group', request->>'consumer')) END
$$;
