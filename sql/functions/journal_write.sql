-- A node's calls that write a journal. Each may arrive twice, or long after its caller gave up.

-- Held until commit by whatever changes a journal's row, blocks or keys. So positions rise in
-- commit order, and a reader never passes a tuple that commits later.
CREATE OR REPLACE FUNCTION lock_journal(p_path text, p_group text) RETURNS void LANGUAGE sql AS $$
    SELECT pg_advisory_xact_lock('journals'::regclass::integer, hashtext(p_path || '/' || p_group))
$$;

-- A position above all that a lost server can have given out. Positions rise more slowly than the
-- clock's microseconds, and `p_known` helps if this clock is behind.
CREATE OR REPLACE FUNCTION fresh_position(p_known bigint) RETURNS bigint LANGUAGE sql AS $$
    SELECT greatest(p_known + 1, (date_part('epoch', clock_timestamp()) * 1000000)::bigint)
$$;

-- Creates the group's journal, or checks that the caller's `format` and `key` are the journal's.
-- `server` and `position` say where the journal ended at the caller's last batch. The reply's
-- `survived` is how far that still holds, and the caller writes the rest again.
CREATE OR REPLACE FUNCTION open_journal(request jsonb) RETURNS json LANGUAGE plpgsql
SET search_path FROM CURRENT AS $$
DECLARE
    v_server server := begin_call(request);
    v_path text := request->>'path';
    v_group text := request->>'group';
    v_known bigint := (request->>'position')::bigint;
    v_limits journals := jsonb_populate_record(NULL::journals, request->'limits');
    v_journal journals;
    v_next bigint;
BEGIN
    IF getdatabaseencoding() NOT IN ('UTF8', 'SQL_ASCII') THEN
        RETURN refusal('conflict', format('a journal needs a database in UTF8, and this one is '
                                          'in %s', getdatabaseencoding()));
    END IF;
    PERFORM lock_journal(v_path, v_group);
    SELECT * INTO v_journal FROM journals WHERE path = v_path AND group_name = v_group;
    v_next := fresh_position(greatest(v_known, v_journal.last_position));
    IF v_journal.id IS NULL THEN
        INSERT INTO journals (path, group_name, format, key, period_ms, keep_ms, size_bytes,
                              server_id, start_position, last_position, pruned_position)
        VALUES (v_path, v_group, request->>'format', request->>'key', v_limits.period_ms,
                v_limits.keep_ms, v_limits.size_bytes, v_server.id, v_next, v_next, v_next)
        RETURNING * INTO v_journal;
    ELSIF (v_journal.format, v_journal.key) <> (request->>'format', request->>'key') THEN
        RETURN refusal('conflict', format(
            'the journal has format %s and key "%s", and this node has format %s and key "%s"',
            v_journal.format, v_journal.key, request->>'format', request->>'key'));
    ELSIF (request->'joining')::boolean THEN
        UPDATE journals SET (period_ms, keep_ms, size_bytes) =
                            (v_limits.period_ms, v_limits.keep_ms, v_limits.size_bytes)
        WHERE id = v_journal.id;
    END IF;

    IF v_journal.server_id <> v_server.id THEN
        DELETE FROM journal_jumps
        WHERE journal = v_journal.id AND next_position < v_journal.pruned_position;
        INSERT INTO journal_jumps (journal, server_id, last_position, next_position)
        VALUES (v_journal.id, v_journal.server_id, v_journal.last_position, v_next);
        UPDATE journals SET (server_id, last_position) = (v_server.id, v_next)
        WHERE id = v_journal.id RETURNING * INTO v_journal;
    END IF;
    RETURN json_build_object(
        'server', v_server.id,
        'start', v_journal.start_position,
        'last', v_journal.last_position,
        'pruned', CASE WHEN v_journal.pruned_key IS NOT NULL THEN v_journal.pruned_position END,
        'survived', CASE WHEN v_known >= v_journal.start_position THEN
            surviving_position(v_journal, (request->>'server')::bigint, v_known) END);
END $$;

-- Removes the oldest blocks while they are past the journal's age or size, up to about two
-- batches' worth. The newest block goes only by age. Returns `p_journal` as it is to be stored.
-- The search starts at pruned_position, so rows that vacuum has yet to remove cost nothing.
CREATE OR REPLACE FUNCTION prune_journal(p_journal journals) RETURNS journals
LANGUAGE plpgsql AS $$
DECLARE
    v_id integer := p_journal.id;
    v_from bigint := p_journal.pruned_position;
    v_enough bigint := p_journal.pruned_tuples + 8000;
    v_old timestamptz := clock_timestamp() - milliseconds(p_journal.keep_ms);
    v_block record;
    v_keys text[];
BEGIN
    FOR v_block IN SELECT last_position, tuple_count, received_at, last_rank, tuples_before,
                          bytes_before, octet_length(lines) AS bytes
                   FROM journal_blocks WHERE journal = v_id AND last_position > v_from
                   ORDER BY last_position LIMIT 500 LOOP
        -- Blocks that were deleted by hand would otherwise count against the size for ever.
        IF v_block.tuples_before > p_journal.pruned_tuples THEN
            p_journal.pruned_position := v_block.last_position - v_block.tuple_count;
            p_journal.pruned_key := NULL;
            p_journal.pruned_tuples := v_block.tuples_before;
            p_journal.pruned_bytes := v_block.bytes_before;
        END IF;
        EXIT WHEN p_journal.pruned_tuples >= v_enough OR v_block.received_at > v_old AND (
            p_journal.written_bytes - p_journal.pruned_bytes
                <= greatest(p_journal.size_bytes, v_block.bytes));
        DELETE FROM journal_blocks WHERE journal = v_id AND last_position = v_block.last_position
        RETURNING keys INTO v_keys;
        IF v_block.last_rank IS NULL THEN
            DELETE FROM journal_keys WHERE journal = v_id AND key = ANY (v_keys);
        END IF;
        p_journal.pruned_position := v_block.last_position;
        p_journal.pruned_key := v_keys[v_block.tuple_count];
        p_journal.pruned_tuples := p_journal.pruned_tuples + v_block.tuple_count;
        p_journal.pruned_bytes := p_journal.pruned_bytes + v_block.bytes;
    END LOOP;
    RETURN p_journal;
END $$;

-- Adds the tuples that the journal lacks, and prunes. The keys differ from each other, and there
-- may be none; `lowest`, `highest` and `ascending` describe them, by key_rank(). A caller that last
-- knew another server must first write again what that one lost, so it is sent to open_journal().
--
-- Unless all tuples were new, the reply has the `outcomes` of sift_batch(), and the caller sends
-- again any that have none. It has `must_prune` if pruning may have stopped at one of its bounds.
CREATE OR REPLACE FUNCTION append_journal(request jsonb, p_keys text[], p_lines text) RETURNS json
LANGUAGE plpgsql SET search_path FROM CURRENT SET plan_cache_mode = force_generic_plan
SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
DECLARE
    v_server server := begin_call(request);
    v_ascending boolean := request->'ascending';
    v_old journals;
    v_new journals;
    v_sifted record;
    v_outcomes text;
BEGIN
    PERFORM lock_journal(request->>'path', request->>'group');
    SELECT * INTO v_old FROM journals
    WHERE path = request->>'path' AND group_name = request->>'group'
      AND server_id = v_server.id AND server_id = (request->>'server')::bigint
      AND start_position = (request->>'start')::bigint;
    IF NOT FOUND THEN
        RETURN json_build_object('must_open', true);
    END IF;

    v_new := v_old;
    IF cardinality(p_keys) > 0 AND looks_new(v_old.id, p_keys[1], request->>'lowest') THEN
        BEGIN
            v_new := add_block(v_old, p_keys, p_lines, v_ascending);
        EXCEPTION WHEN unique_violation THEN
            NULL;
        END;
    END IF;
    IF cardinality(p_keys) > 0 AND v_new.last_position = v_old.last_position THEN
        v_sifted := sift_batch(v_old.id, p_keys, p_lines);
        v_outcomes := v_sifted.outcomes;
        IF v_sifted.keys IS NOT NULL THEN
            v_new := add_block(v_old, v_sifted.keys, v_sifted.lines, v_ascending);
        END IF;
        -- This makes even a batch of duplicates write, and so wait for a synchronous standby. The
        -- tuples that it found may be from a commit whose own wait was cut short.
        v_new.duplicates := v_old.duplicates + length(replace(v_outcomes, 'n', ''));
    END IF;

    v_new.highest_rank := greatest(v_old.highest_rank, key_rank(request->>'highest') COLLATE "C");
    v_new := prune_journal(v_new);
    IF v_new IS DISTINCT FROM v_old THEN
        UPDATE journals
        SET (last_position, highest_rank, written_tuples, written_bytes, duplicates,
             pruned_position, pruned_key, pruned_tuples, pruned_bytes) =
            (v_new.last_position, v_new.highest_rank, v_new.written_tuples, v_new.written_bytes,
             v_new.duplicates, v_new.pruned_position, v_new.pruned_key, v_new.pruned_tuples,
             v_new.pruned_bytes)
        WHERE id = v_old.id;
    END IF;
    RETURN json_build_object(
        'before', v_old.last_position, 'last', v_new.last_position, 'outcomes', v_outcomes,
        'must_prune', v_new.pruned_tuples - v_old.pruned_tuples >= 500);
END $$;
