-- Where `pgbaton sink` puts tuples: into a table, or through the user's statement.
--
-- The user's names, defaults and triggers need the user's search_path. So these functions go back
-- to it, and then name nothing of ours; their SET clause restores our path when they return.

-- Finds the request's target, and has the server plan a write to it. That locks the table, so that
-- its columns stay as they are, and it finds mistakes before any tuple can be blamed for them.
CREATE OR REPLACE FUNCTION check_target(p_request jsonb) RETURNS sink_target LANGUAGE plpgsql
SET search_path FROM CURRENT AS $$
DECLARE
    -- With OFFSET 0 a line is parsed once, and only if the statement uses `tuple`.
    v_tuples text := ' tuples AS NOT MATERIALIZED (SELECT *, line::jsonb AS tuple '
                     'FROM unnest($1, $2, $3) pgbaton_batch (position, key, line) OFFSET 0)';
    v_space text := $re$(?:\s|--[^\n]*\n|/\*(?:[^*]|\*+[^*/])*\*+/)$re$;
    v_sql text := p_request->>'sql';
    v_with text := substring(v_sql, format($re$(?i)^%s*with\M(?:%1$s*recursive\M)?$re$, v_space));
    v_target sink_target;
    v_plan text;
BEGIN
    SET LOCAL search_path TO DEFAULT;
    IF v_sql IS NULL THEN
        v_target.relation := (p_request->>'into')::regclass;
        EXECUTE format('EXPLAIN INSERT INTO %s DEFAULT VALUES', v_target.relation::regclass);
        -- However the user spells the table, and whatever the search_path, it has one name.
        SELECT coalesce(p_request->>'consumer', concat(
                   nullif(relnamespace::regnamespace::text, 'public') || '.', quote_ident(relname)))
        INTO v_target.consumer FROM pg_class WHERE oid = v_target.relation;
        RETURN v_target;
    END IF;

    v_target.consumer := p_request->>'consumer';
    v_target.statement := CASE WHEN v_with IS NULL THEN concat('WITH', v_tuples, ' ', v_sql)
                          ELSE concat(v_with, v_tuples, ',', substr(v_sql, length(v_with) + 1)) END;
    -- Unlike EXECUTE alone, a loop refuses several statements before it runs any.
    FOR v_plan IN EXECUTE 'EXPLAIN (FORMAT JSON) ' || v_target.statement
                  USING '{}'::bigint[], '{}'::text[], '{}'::text[] LOOP
        IF strpos(v_plan, 'pgbaton_batch') = 0 THEN
            RAISE EXCEPTION 'the statement of --sql does not read the relation "tuples"';
        END IF;
    END LOOP;
    RETURN v_target;
EXCEPTION WHEN invalid_cursor_definition THEN
    RAISE EXCEPTION '--sql takes one statement; join several with WITH';
END $$;

CREATE OR REPLACE FUNCTION run_statement(p_target sink_target, p_positions bigint[], p_keys text[],
                                         p_lines text[]) RETURNS void
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    SET LOCAL search_path TO DEFAULT;
    EXECUTE p_target.statement USING p_positions, p_keys, p_lines;
END $$;

-- The columns that a field can fill, and whether they may have a default of any kind.
CREATE OR REPLACE FUNCTION fillable_columns(p_relation oid)
RETURNS TABLE (name text, type oid, typmod integer, has_default boolean) LANGUAGE sql STABLE AS $$
    SELECT attname::text, atttypid, atttypmod,
           atthasdef OR attidentity <> '' OR relkind = 'v' OR typtype = 'd' OR typdefault IS NOT NULL
    FROM pg_attribute JOIN pg_class c ON c.oid = attrelid JOIN pg_type t ON t.oid = atttypid
    WHERE attrelid = p_relation AND attnum > 0 AND attgenerated = ''
$$;

-- Inserts tuples in order, and returns their fields that have no column.
--
-- Only a column that an INSERT leaves out gets its default, whatever kind that is. So a new
-- statement begins wherever tuples differ in which columns with a default they fill.
CREATE OR REPLACE FUNCTION insert_tuples(p_target sink_target, p_tuples jsonb[]) RETURNS text[]
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    v_columns text[];
    v_types oid[];
    v_typmods integer[];
    v_varying text[]; -- the columns that may have a default, and that only some tuples fill
    v_unknown text[];
    v_run record;
    v_names text;
    v_definitions text;
BEGIN
    SELECT array_agg(name) FILTER (WHERE c.type IS NOT NULL),
           array_agg(c.type) FILTER (WHERE c.type IS NOT NULL),
           array_agg(c.typmod) FILTER (WHERE c.type IS NOT NULL),
           array_agg(name) FILTER (WHERE c.has_default AND f.tuples < cardinality(p_tuples)),
           array_agg(name) FILTER (WHERE c.type IS NULL)
    INTO v_columns, v_types, v_typmods, v_varying, v_unknown
    FROM (SELECT name, count(*) AS tuples
          FROM (SELECT jsonb_object_keys(unnest(p_tuples)) AS name) fields GROUP BY name) f
    LEFT JOIN fillable_columns(p_target.relation) c USING (name);

    SET LOCAL search_path TO DEFAULT;
    FOR v_run IN
        SELECT 1 AS first, cardinality(p_tuples) AS last, '{}'::text[] AS absent
        WHERE v_varying IS NULL
        UNION ALL
        SELECT n, coalesce(lead(n) OVER (ORDER BY n) - 1, cardinality(p_tuples)), absent
        FROM (SELECT n, absent, lag(absent) OVER (ORDER BY n) AS before
              FROM (SELECT n, ARRAY(SELECT name FROM unnest(v_varying) name
                                    WHERE NOT tuple ? name) AS absent
                    FROM unnest(p_tuples) WITH ORDINALITY t (tuple, n) OFFSET 0) shapes) changes
        WHERE v_varying IS NOT NULL AND absent IS DISTINCT FROM before
        ORDER BY 1
    LOOP
        SELECT string_agg(quote_ident(name), ', '),
               string_agg(format('%I %s', name, format_type(type, typmod)), ', ')
        INTO v_names, v_definitions
        FROM unnest(v_columns, v_types, v_typmods) c (name, type, typmod)
        WHERE name <> ALL (v_run.absent);
        EXECUTE format(CASE WHEN v_names IS NULL THEN 'INSERT INTO %s SELECT FROM unnest($1)'
                            ELSE 'INSERT INTO %s (%s) OVERRIDING SYSTEM VALUE SELECT r.* FROM '
                                 '(SELECT unnest($1) AS tuple) t, jsonb_to_record(t.tuple) r (%s)'
                       END, p_target.relation::regclass, v_names, v_definitions)
        USING p_tuples[v_run.first:v_run.last];
    END LOOP;
    RETURN v_unknown;
END $$;
