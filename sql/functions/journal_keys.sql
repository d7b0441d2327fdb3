-- Storing a journal's blocks, and finding keys in them. 003_journal.sql explains rising blocks.

-- Orders keys by length and then by their bytes, so that numbers rise too. The node sorts a batch
-- in the same way, in server/journal/batch.c.
CREATE OR REPLACE FUNCTION key_rank(p_key text) RETURNS text LANGUAGE sql IMMUTABLE AS $$
    SELECT lpad(octet_length(p_key)::text, 4, '0') || p_key
$$;

-- The one rising block that can have the key, if any. Their ranges never overlap.
CREATE OR REPLACE FUNCTION rising_block(p_journal integer, p_key text)
RETURNS TABLE (last_position bigint) LANGUAGE sql STABLE AS $$
    SELECT b.last_position
    FROM (SELECT * FROM journal_blocks WHERE journal = p_journal AND last_rank >= key_rank(p_key)
          ORDER BY last_rank LIMIT 1) b
    WHERE b.first_rank <= key_rank(p_key)
$$;

CREATE OR REPLACE FUNCTION position_of_key(p_journal integer, p_key text) RETURNS bigint
LANGUAGE sql STABLE AS $$
    SELECT coalesce(
        (SELECT position FROM journal_keys WHERE journal = p_journal AND key = p_key),
        (SELECT b.last_position - b.tuple_count + array_position(b.keys, p_key COLLATE "C")
         FROM rising_block(p_journal, p_key) r
         JOIN journal_blocks b ON b.journal = p_journal AND b.last_position = r.last_position))
$$;

-- Adds a block, and returns `p_journal` as it is to be stored. It raises unique_violation for a key
-- that is in journal_keys; the caller must know that none is in a rising block.
--
-- A few keys can ascend by chance. If they made a rising block, every later batch of a feed in
-- random order would have to be searched for in it.
CREATE OR REPLACE FUNCTION add_block(p_journal journals, p_keys text[], p_lines text,
                                     p_ascending boolean) RETURNS journals LANGUAGE plpgsql AS $$
DECLARE
    v_id integer := p_journal.id;
    v_before bigint := p_journal.last_position;
    v_count integer := cardinality(p_keys);
    v_first_rank text;
    v_last_rank text;
BEGIN
    IF p_ascending AND v_count >= 16 AND key_rank(p_keys[1]) > p_journal.highest_rank COLLATE "C"
    THEN
        v_first_rank := key_rank(p_keys[1]);
        v_last_rank := key_rank(p_keys[v_count]);
    ELSE
        -- Set-returning functions in a select list advance together, and store no rows on the way.
        INSERT INTO journal_keys (journal, line_hash, position, key)
        SELECT v_id, hashtext(unnest((string_to_array(p_lines, E'\n'))[:v_count]) COLLATE "C"),
               generate_series(v_before + 1, v_before + v_count), unnest(p_keys);
    END IF;
    INSERT INTO journal_blocks (journal, tuple_count, last_position, tuples_before, bytes_before,
                                received_at, first_rank, last_rank, keys, lines)
    VALUES (v_id, v_count, v_before + v_count, p_journal.written_tuples, p_journal.written_bytes,
            clock_timestamp(), v_first_rank, v_last_rank, p_keys, p_lines);
    p_journal.last_position := v_before + v_count;
    p_journal.written_tuples := p_journal.written_tuples + v_count;
    p_journal.written_bytes := p_journal.written_bytes + octet_length(p_lines);
    RETURN p_journal;
END $$;

-- The tuples of a batch that the journal lacks, if any. `outcomes` has a letter for each tuple: n
-- if it is new, d if the journal has it, c if the journal has its key with another line. To bound
-- the work, it stops before a tuple that would need a 33rd rising block to be opened.
CREATE OR REPLACE FUNCTION sift_batch(p_journal integer, p_keys text[], p_lines text,
                                      OUT keys text[], OUT lines text, OUT outcomes text)
LANGUAGE plpgsql SET enable_nestloop = off AS $$
DECLARE
    v_blocks bigint[];
    v_count integer;
BEGIN
    SELECT (array_agg(last_position ORDER BY n))[:32],
           coalesce((array_agg(n ORDER BY n))[33] - 1, cardinality(p_keys))
    INTO v_blocks, v_count
    FROM (SELECT b.last_position, min(t.n) AS n
          FROM unnest(p_keys) WITH ORDINALITY t (key, n), rising_block(p_journal, t.key) b
          GROUP BY b.last_position) needed;

    SELECT array_agg(key ORDER BY n) FILTER (WHERE outcome = 'n'),
           string_agg(line, E'\n' ORDER BY n) FILTER (WHERE outcome = 'n') || E'\n',
           string_agg(outcome, '' ORDER BY n)
    INTO keys, lines, outcomes
    FROM (SELECT t.key, t.line, t.n,
                 coalesce(CASE WHEN held.line = t.line THEN 'd'
                               WHEN held.line <> t.line THEN 'c' END,
                          (SELECT CASE WHEN line_hash = hashtext(t.line COLLATE "C") THEN 'd'
                                       ELSE 'c' END
                           FROM journal_keys WHERE journal = p_journal AND key = t.key),
                          'n') AS outcome
          FROM unnest(p_keys[:v_count], (string_to_array(p_lines, E'\n'))[:v_count])
               WITH ORDINALITY t (key, line, n)
          LEFT JOIN (SELECT unnest(b.keys) AS key, unnest(string_to_array(b.lines, E'\n')) AS line
                     FROM journal_blocks b
                     WHERE b.journal = p_journal AND b.last_position = ANY (v_blocks)) held
                 ON held.key = t.key
          OFFSET 0) sifted;
END $$;

-- Whether a batch is probably all new, and certainly in no rising block. The unique index then
-- checks the rest, which is cheaper than a search for each key.
CREATE OR REPLACE FUNCTION looks_new(p_journal integer, p_first text, p_lowest text) RETURNS boolean
LANGUAGE plpgsql AS $$
BEGIN
    RETURN NOT EXISTS (SELECT FROM journal_keys WHERE journal = p_journal AND key = p_first)
       AND NOT EXISTS (SELECT FROM journal_blocks
                       WHERE journal = p_journal AND last_rank >= key_rank(p_lowest));
END $$;
