-- Reading a journal, and the position of the leader's output. The STABLE functions see one
-- snapshot, so a block cannot be pruned between their check for a gap and their read.

-- Where the holder of a position from server `p_server` goes on: at that position, or at the last
-- tuple that survived if the position was lost with its commit.
CREATE OR REPLACE FUNCTION surviving_position(p_journal journals, p_server bigint,
                                              p_position bigint) RETURNS bigint
LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF p_server = p_journal.server_id THEN
        RETURN least(p_position, p_journal.last_position);
    END IF;
    RETURN least(p_position, p_journal.last_position, (
        SELECT min(last_position) FROM journal_jumps
        WHERE journal = p_journal.id AND (server_id = p_server OR p_position < next_position)));
END $$;

-- The `format` and `key` of the group's journal. Null if it has none, and also if the group has
-- gone back to memory: it has candidates, and none of them has the setting `journal`.
CREATE OR REPLACE FUNCTION find_journal(request jsonb) RETURNS json LANGUAGE sql STABLE
SET search_path FROM CURRENT AS $$
    SELECT json_build_object('format', j.format, 'key', j.key) FROM journals j
    WHERE j.path = request->>'path' AND j.group_name = request->>'group'
      AND (SELECT bool_or(coalesce(whole_settings(c.settings)->>'journal', 'off') <> 'off')
           FROM mains m JOIN candidates c ON c.group_id = m.id
           WHERE m.path = j.path AND m.name = j.group_name) IS NOT FALSE
$$;

-- The position at which a reader starts, or null if the journal does not know the key `after`.
-- A key that was pruned last and has come again counts as the earlier, so that nothing is skipped.
CREATE OR REPLACE FUNCTION seek_journal(p_journal journals, p_request jsonb) RETURNS bigint
LANGUAGE plpgsql STABLE AS $$
BEGIN
    CASE p_request->>'from'
    WHEN 'position' THEN
        RETURN surviving_position(p_journal, (p_request->>'server')::bigint,
                                  (p_request->>'position')::bigint);
    WHEN 'key' THEN
        RETURN CASE WHEN p_journal.pruned_key = p_request->>'after' THEN p_journal.pruned_position
                    ELSE position_of_key(p_journal.id, p_request->>'after') END;
    WHEN 'gap' THEN -- the reader has found another line under its key
        RETURN NULL;
    WHEN 'now' THEN
        RETURN p_journal.last_position;
    WHEN 'oldest' THEN
        RETURN p_journal.pruned_position;
    WHEN 'window' THEN
        RETURN coalesce((SELECT last_position FROM journal_blocks
                         WHERE journal = p_journal.id AND last_position > p_journal.pruned_position
                           AND received_at < now() - milliseconds(p_journal.period_ms)
                         ORDER BY last_position DESC LIMIT 1), p_journal.pruned_position);
    WHEN 'output' THEN
        RETURN coalesce((SELECT position FROM journal_consumers
                         WHERE journal = p_journal.id AND name = ''), p_journal.pruned_position);
    END CASE;
END $$;

-- As much of a tuple as its fingerprint covers, or null if it has been pruned.
CREATE OR REPLACE FUNCTION line_at(p_journal bigint, p_position bigint) RETURNS text
LANGUAGE sql STABLE AS $$
    SELECT left(split_part(lines, E'\n', (p_position - last_position + tuple_count)::integer), 65536)
    FROM (SELECT * FROM journal_blocks WHERE journal = p_journal AND last_position >= p_position
          ORDER BY last_position LIMIT 1) block
    WHERE p_position > last_position - tuple_count
$$;

-- The reply for a reader that has missed tuples, with the oldest and the newest tuple if any.
CREATE OR REPLACE FUNCTION describe_gap(p_journal journals) RETURNS text LANGUAGE sql STABLE AS $$
    SELECT concat(json_build_object('gap', true, 'key', p_journal.key), E'\n',
        (SELECT split_part(lines, E'\n', 1) || E'\n' FROM journal_blocks
         WHERE journal = p_journal.id AND last_position > p_journal.pruned_position
         ORDER BY last_position LIMIT 1),
        (SELECT split_part(lines, E'\n', tuple_count) || E'\n' FROM journal_blocks
         WHERE journal = p_journal.id AND last_position > p_journal.pruned_position
         ORDER BY last_position DESC LIMIT 1))
$$;

-- Returns a line of JSON and then tuples, as they are, which is far cheaper than quoting them.
-- `position` is where the reader stands. The tuples are whole blocks with consecutive positions
-- from `first` on, about `max_bytes` of them, so they can begin with some that the reader has.
CREATE OR REPLACE FUNCTION read_journal(request jsonb) RETURNS text LANGUAGE plpgsql STABLE
SET search_path FROM CURRENT SET plan_cache_mode = force_generic_plan SET enable_seqscan = off
SET enable_bitmapscan = off SET jit = off AS $$
DECLARE
    v_journal journals;
    v_position bigint;
    v_block record;
    v_first bigint;
    v_last bigint;
    v_room bigint := (request->>'max_bytes')::bigint;
BEGIN
    SELECT * INTO v_journal FROM journals
    WHERE path = request->>'path' AND group_name = request->>'group';
    IF NOT FOUND THEN
        RETURN json_build_object('missing', true);
    END IF;
    v_position := seek_journal(v_journal, request);
    IF v_position IS NULL OR v_position < v_journal.pruned_position THEN
        RETURN describe_gap(v_journal);
    END IF;

    FOR v_block IN SELECT last_position, tuple_count, octet_length(lines) AS bytes
                   FROM journal_blocks WHERE journal = v_journal.id AND last_position > v_position
                   ORDER BY last_position LIMIT 2000 LOOP
        EXIT WHEN v_first IS NOT NULL AND (v_block.bytes > v_room
                                           OR v_block.last_position - v_block.tuple_count > v_last);
        v_first := coalesce(v_first, v_block.last_position - v_block.tuple_count + 1);
        v_last := v_block.last_position;
        v_room := v_room - v_block.bytes;
    END LOOP;
    RETURN concat(
        json_build_object('server', v_journal.server_id, 'key', v_journal.key, 'first', v_first,
                          'format', v_journal.format, 'position', v_position,
                          'last', v_journal.last_position,
                          'after_line', CASE WHEN request->>'from' = 'key'
                                             THEN line_at(v_journal.id, v_position) END), E'\n')
        || coalesce((SELECT string_agg(lines, '' ORDER BY last_position) FROM journal_blocks
                     WHERE journal = v_journal.id AND last_position BETWEEN v_first AND v_last), '');
END $$;

-- Records how far the leader's consumers have received the journal. A late call of an earlier
-- leader is as true as any, so this needs no epoch. A `position` of 0 says that they have been told
-- of a gap: the next consumer then starts with whatever is oldest.
CREATE OR REPLACE FUNCTION record_output(request jsonb) RETURNS json LANGUAGE plpgsql
SET search_path FROM CURRENT AS $$
DECLARE
    v_position bigint := (request->>'position')::bigint;
    v_journal journals;
BEGIN
    PERFORM begin_call(request);
    SELECT * INTO v_journal FROM journals
    WHERE path = request->>'path' AND group_name = request->>'group';
    IF v_position = 0 THEN
        DELETE FROM journal_consumers
        WHERE journal = v_journal.id AND name = '' AND position < v_journal.pruned_position;
    ELSIF v_position >= v_journal.start_position THEN
        INSERT INTO journal_consumers AS c (journal, name, position)
        VALUES (v_journal.id, '',
                surviving_position(v_journal, (request->>'server')::bigint, v_position))
        ON CONFLICT (journal, name) DO UPDATE
        SET (position, moved_at) = (excluded.position, excluded.moved_at)
        WHERE excluded.position > c.position;
    END IF;
    RETURN NULL;
END $$;
