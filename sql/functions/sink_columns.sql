-- The fast way of `pgbaton sink --into`: the sink reads lines, splits them into an array for each
-- field, and sends those back. It gives the rows that sink_batch() would, or it declines.

-- The tuples after `position` as read_journal() gives them, or null if anything is amiss.
--
-- A long reply waits for a sink that has frozen, and no timeout of a statement ends that. So the
-- read is rolled back, which releases its locks, and the kernel gives up on the connection.
CREATE OR REPLACE FUNCTION sink_read(request jsonb) RETURNS text LANGUAGE plpgsql
SET search_path FROM CURRENT AS $$
DECLARE
    v_server bigint;
    v_grown text;
    v_text text;
BEGIN
    SET LOCAL tcp_user_timeout = '60s';
    -- glibc keeps free memory up to twice the largest piece that was ever freed. Without this one,
    -- the backend would return each batch's memory to the kernel, and fault it in again. The
    -- setting's name outlasts the transaction, so each backend does this once. In a PERFORM, the
    -- planner would copy the piece twice.
    IF current_setting('pgbaton.heap_is_grown', true) IS NULL THEN
        v_grown := set_config('pgbaton.heap_is_grown', octet_length(repeat(
            repeat(' ', 1024), 6 * (request->>'max_bytes')::integer / 1024))::text, true);
    END IF;
    BEGIN
        SELECT server_id INTO STRICT v_server FROM journals
        WHERE path = request->>'path' AND group_name = request->>'group';
        v_text := read_journal(request || jsonb_build_object('from', 'position', 'server', v_server));
        RAISE EXCEPTION 'roll back';
    EXCEPTION WHEN OTHERS THEN
        RETURN v_text;
    END;
END $$;

-- The expression that makes of `p_value`, a JSON text or a plain value of the type `p_form`, what
-- jsonb_to_record makes of the field. For the types that are listed, that is to pass its text to
-- their input function. Their length is left to the INSERT, since a cast would cut a text short.
CREATE OR REPLACE FUNCTION column_conversion(p_value text, p_form text, p_type oid, p_typmod integer)
RETURNS text LANGUAGE sql STABLE SET search_path = pg_catalog AS $$
    SELECT CASE
        WHEN p_form = 'bigint' AND p_type = ANY ('{int2, int4, int8, numeric}'::regtype[])
          OR p_form IN ('numeric', 'boolean') AND p_form = format_type(p_type, NULL)
        THEN p_value
        WHEN p_type = ANY ('{int2, int4, int8, numeric, float4, float8, bool, text, varchar, uuid,
                             date, timestamp, timestamptz}'::regtype[])
        THEN format(CASE WHEN p_form = 'json' THEN '(%s::jsonb #>> ''{}'')::%s' ELSE '%s::text::%s'
                    END, p_value, format_type(p_type, -1))
        WHEN p_type = 'jsonb'::regtype THEN as_jsonb
        ELSE format('(SELECT r.v FROM jsonb_to_record(jsonb_build_object(''v'', %s)) r (v %s))',
                    as_jsonb, format_type(p_type, p_typmod)) END
    FROM format(CASE WHEN p_form = 'json' THEN '%s::jsonb' ELSE 'to_jsonb(%s)' END,
                p_value) as_jsonb
$$;

-- The array of the n-th field, which has the type of `p_like`. If the arrays were parameters of the
-- INSERT, the planner would copy them over and over.
CREATE OR REPLACE FUNCTION sent_array(p_n bigint, p_like anyarray) RETURNS anyarray
LANGUAGE plpgsql AS $$
DECLARE
    v_cursor refcursor := 'pgbaton_arrays';
    v_row record;
BEGIN
    FETCH ABSOLUTE p_n FROM v_cursor INTO v_row;
    CASE pg_typeof(p_like)
    WHEN 'bigint[]'::regtype THEN RETURN v_row.column1;
    WHEN 'numeric[]'::regtype THEN RETURN v_row.column2;
    WHEN 'boolean[]'::regtype THEN RETURN v_row.column3;
    WHEN 'text[]'::regtype THEN RETURN v_row.column4;
    END CASE;
END $$;

-- Inserts the rows that the sink has sent as arrays, and returns the fields that have no column.
CREATE OR REPLACE FUNCTION insert_columns(p_target sink_target, p_fields jsonb) RETURNS text[]
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    v_field record;
    v_names text[];
    v_values text[];
    v_sources text[];
    v_unknown text[] := '{}';
BEGIN
    FOR v_field IN
        SELECT f.*, c.type IS NULL AS is_unknown, c.has_default,
               column_conversion('v' || f.n, f.form, c.type, c.typmod) AS value
        FROM ROWS FROM (jsonb_to_recordset(p_fields) AS (name text, form text, partial boolean))
             WITH ORDINALITY f (name, form, partial, n)
        LEFT JOIN fillable_columns(p_target.relation) c USING (name) ORDER BY f.n
    LOOP
        IF v_field.partial AND v_field.has_default THEN
            RAISE EXCEPTION 'only some tuples fill a column that has a default';
        ELSIF v_field.is_unknown THEN
            -- What jsonb cannot hold makes a tuple bad, also in a field that is left out.
            IF v_field.form = 'json' THEN
                PERFORM sent_array(v_field.n, NULL::text[])::jsonb[];
            END IF;
            v_unknown := v_unknown || v_field.name;
            CONTINUE;
        END IF;
        v_names := v_names || quote_ident(v_field.name);
        v_values := v_values || v_field.value;
        v_sources := v_sources || format(
            'unnest(%I.sent_array(%s, NULL::%s[])) AS v%2$s', current_schema, v_field.n,
            CASE WHEN v_field.form = 'json' THEN 'text' ELSE v_field.form END);
    END LOOP;
    IF v_names IS NULL THEN
        RAISE EXCEPTION 'no field has a column';
    END IF;

    SET LOCAL search_path TO DEFAULT;
    EXECUTE format('INSERT INTO %s (%s) OVERRIDING SYSTEM VALUE SELECT %s FROM (SELECT %s) t',
                   p_target.relation::regclass, array_to_string(v_names, ', '),
                   array_to_string(v_values, ', '), array_to_string(v_sources, ', '));
    RETURN v_unknown;
END $$;

-- The arrays have the `tuples` that follow position `after`, up to `last`, as they were read while
-- the journal was of `server_id`. They are delivered only if the consumer, under its lock, stands
-- at `after`, and the journal still has them: it has not pruned them, nor lost them with a server.
CREATE OR REPLACE FUNCTION sink_columns(request jsonb) RETURNS json LANGUAGE plpgsql
SET search_path FROM CURRENT SET jit = off AS $$
DECLARE
    v_after bigint := request->'after';
    v_last bigint := request->'last';
    v_target sink_target;
    v_id integer;
    v_position bigint;
    v_journal journals;
    v_unknown text[];
BEGIN
    SET CONSTRAINTS ALL IMMEDIATE;
    v_target := check_target(request);
    SELECT c.journal, c.position INTO STRICT v_id, v_position
    FROM journals j JOIN journal_consumers c ON c.journal = j.id AND c.name = v_target.consumer
    WHERE j.path = request->>'path' AND j.group_name = request->>'group' FOR UPDATE OF c;
    IF v_position <> v_after THEN
        RETURN json_build_object('moved', true, 'position', v_position);
    END IF;
    SELECT * INTO STRICT v_journal FROM journals
    WHERE id = v_id AND server_id = (request->'server_id')::bigint
      AND pruned_position <= v_after AND last_position >= v_last;

    v_unknown := insert_columns(v_target, request->'fields');
    PERFORM move_consumer(v_id, v_target.consumer, v_last);
    RETURN json_build_object(
        'server', date_part('epoch', pg_postmaster_start_time())::text,
        'consumer', v_target.consumer, 'size', request->'size', 'delivered', request->'tuples',
        'unknown', ARRAY(SELECT unnest(v_unknown) ORDER BY 1), 'position', v_last,
        'lag', (SELECT (journal_lag(j, v_last)).tuples FROM journals j WHERE j.id = v_id));
EXCEPTION WHEN OTHERS THEN
    IF is_passing(SQLSTATE) THEN
        RAISE;
    END IF;
    RETURN json_build_object('declined', SQLERRM);
END $$;
