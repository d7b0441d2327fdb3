-- Removing groups that have no candidates. The caller holds the path's lock.

CREATE OR REPLACE FUNCTION delete_groups(p_path text, p_groups bigint[]) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM history WHERE group_id = ANY (p_groups);
    DELETE FROM guards WHERE group_id = ANY (p_groups);
    DELETE FROM mains WHERE id = ANY (p_groups);
    UPDATE paths SET group_count = group_count - cardinality(p_groups) WHERE path = p_path;
END $$;

-- Empties a group, and hides it. Its main and guard stay for at least an hour: nodes read from them
-- that it is gone, and the guard keeps the epochs of a group that comes back above its old ones.
CREATE OR REPLACE FUNCTION hide_group(p_main mains, p_server server) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM delete_groups(p_main.path, ARRAY(
        SELECT id FROM mains
        WHERE path_id = p_main.path_id AND forgotten_at < now() - interval '1 hour' LIMIT 400));
    DELETE FROM history WHERE group_id = p_main.id;
    DELETE FROM once_keys WHERE path = p_main.path AND group_name = p_main.name;
    DELETE FROM schedules WHERE path = p_main.path AND group_name = p_main.name;
    UPDATE guards SET mark = NULL, behind_ms = NULL WHERE group_id = p_main.id;
    UPDATE mains SET forgotten_at = now(), settings = NULL, pinned_to = NULL, pinned_until = NULL
    WHERE id = p_main.id;
    PERFORM elect(p_main.path, p_server, ARRAY[p_main.id], p_changed => ARRAY[p_main.id]);
END $$;

-- Prunes a journal for up to 50 ms, since takeovers and the caller's beats wait meanwhile, and
-- deletes it once it is empty. Until then it is a journal like any other. Returns whether it is
-- gone. The positions of a later one start at the clock, and so above these.
CREATE OR REPLACE FUNCTION delete_journal(p_journal journals) RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
    v_until timestamptz := clock_timestamp() + interval '50 milliseconds';
    v_id integer := p_journal.id;
BEGIN
    p_journal.keep_ms := -1e12; -- also tuples that came before the clock stepped back
    FOR i IN 1 .. 100 LOOP
        p_journal := prune_journal(p_journal);
        IF NOT EXISTS (SELECT FROM journal_blocks
                       WHERE journal = v_id AND last_position > p_journal.pruned_position) THEN
            DELETE FROM journal_consumers WHERE journal = v_id;
            DELETE FROM journal_jumps WHERE journal = v_id;
            DELETE FROM journals WHERE id = v_id;
            RETURN true;
        END IF;
        EXIT WHEN clock_timestamp() > v_until;
    END LOOP;
    UPDATE journals
    SET (pruned_position, pruned_key, pruned_tuples, pruned_bytes) =
        (p_journal.pruned_position, p_journal.pruned_key, p_journal.pruned_tuples,
         p_journal.pruned_bytes)
    WHERE id = v_id;
    RETURN false;
END $$;

-- The caller repeats it until the reply says `forgotten`, which takes a large journal many calls.
-- The owner of a guard is always a candidate, so a group without any has no work running.
CREATE OR REPLACE FUNCTION forget(request jsonb) RETURNS json LANGUAGE plpgsql
SET search_path FROM CURRENT SET plan_cache_mode = force_generic_plan SET enable_seqscan = off
SET enable_bitmapscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off AS $$
DECLARE
    v_server server := begin_call(request);
    v_main mains;
    v_journal journals;
    v_candidates text;
BEGIN
    -- In this order, no takeover waits while a batch is being written.
    PERFORM lock_journal(request->>'path', request->>'group');
    PERFORM lock_path(request->>'path');
    SELECT * INTO v_journal FROM journals
    WHERE path = request->>'path' AND group_name = request->>'group';
    v_main := find_group(request);
    IF v_main.id IS NULL AND v_journal.id IS NULL THEN
        RETURN no_such_group(request);
    END IF;
    SELECT string_agg(c->>'id' || CASE WHEN c->>'lease_left_ms' = '0'
                                       THEN ' (expired; any running node removes it)' ELSE '' END,
                      ', ')
    INTO v_candidates FROM json_array_elements(describe_candidates(v_main)) c;
    IF v_candidates IS NOT NULL THEN
        RETURN refusal('conflict', format('"%s" still has candidates: %s', v_main.name,
                                          left(v_candidates, 200)));
    END IF;
    IF v_journal.id IS NOT NULL AND (request->>'journal')::boolean IS NOT TRUE THEN
        RETURN refusal('conflict', format(
            '"%s" has a journal of %s tuples; --journal, or ?journal=true, deletes that too',
            v_journal.group_name, v_journal.written_tuples - v_journal.pruned_tuples));
    END IF;
    IF v_journal.id IS NOT NULL AND NOT delete_journal(v_journal) THEN
        RETURN json_build_object('group', request->>'group', 'forgotten', false);
    END IF;
    IF v_main.id IS NOT NULL THEN
        -- This drops what ended sessions have left, and writes the last row of the history.
        PERFORM elect(v_main.path, v_server, ARRAY[v_main.id]);
        PERFORM hide_group(v_main, v_server);
    END IF;
    RETURN json_build_object('group', request->>'group', 'forgotten', true);
END $$;
