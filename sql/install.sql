-- Installs or upgrades the schema that is first on the search_path, and does nothing if it is up to
-- date. server/store/migration.c puts this block inside one that declares:
--   p_versions, p_migrations: the numbers and the text of the files in migrations/
--   p_functions:              the text of the files in functions/
--   p_was_lost:               whether the caller has used a schema of this name before
DECLARE
    v_name text := (parse_ident(current_setting('search_path'), false))[1];
    v_schema oid;
    v_version integer;
    v_old_tables oid[];
    v_old_functions oid[];
    v_statement text;
    v_publications text;
BEGIN
    -- Installers queue for this lock. For any other they wait only briefly, because the nodes'
    -- beats would queue behind them.
    PERFORM pg_advisory_xact_lock(hashtext('pgbaton migrate'), hashtext(v_name));
    SET LOCAL lock_timeout = '100ms';
    IF NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = v_name) THEN
        EXECUTE format('CREATE SCHEMA %I', v_name);
    END IF;
    IF to_regclass(format('%I.migrations', v_name)) IS NULL THEN
        EXECUTE format('CREATE TABLE %I.migrations (version int PRIMARY KEY, '
                       'oldest_program int NOT NULL, '
                       'applied_at timestamptz NOT NULL DEFAULT now())', v_name);
    END IF;
    SELECT coalesce(max(version), 0) INTO v_version FROM migrations WHERE oldest_program > 0;
    -- A dump of the schema alone has no rows, so a function says what was applied too. Version 1
    -- had none.
    IF to_regprocedure('applied_migrations()') IS NOT NULL THEN
        IF v_version < (SELECT max(version) FROM applied_migrations()) THEN
            INSERT INTO migrations SELECT * FROM applied_migrations() ON CONFLICT DO NOTHING;
            v_version := (SELECT max(version) FROM migrations);
        END IF;
    ELSIF v_version = 0 AND to_regprocedure('rehearse_takeover(integer)') IS NOT NULL THEN
        INSERT INTO migrations VALUES (1, 1) RETURNING version INTO v_version;
    END IF;
    IF v_version >= ALL (p_versions) THEN
        RETURN;
    END IF;

    v_schema := (SELECT oid FROM pg_namespace WHERE nspname = v_name);
    v_old_tables := ARRAY(SELECT oid FROM pg_class WHERE relnamespace = v_schema);
    v_old_functions := ARRAY(SELECT oid FROM pg_proc WHERE pronamespace = v_schema);
    IF v_version > 0 THEN
        -- New objects get the owner of the old ones, also when an administrator runs this.
        PERFORM set_config('role', pg_get_userbyid(relowner), true)
        FROM pg_class WHERE oid = 'migrations'::regclass AND pg_get_userbyid(relowner) <> user;
        -- This waits for the calls that are running, and holds new ones in begin_call().
        LOCK TABLE server;
    END IF;

    FOR i IN 1 .. cardinality(p_versions) LOOP
        CONTINUE WHEN p_versions[i] <= v_version;
        INSERT INTO migrations (version, oldest_program) VALUES (p_versions[i], 1);
        EXECUTE p_migrations[i];
    END LOOP;
    SET LOCAL check_function_bodies = off; -- so that the files can be applied in any order
    FOREACH v_statement IN ARRAY p_functions LOOP
        -- A first install must fail on somebody else's function, and not replace it.
        EXECUTE CASE WHEN v_version > 0 THEN v_statement
                     ELSE replace(v_statement, 'CREATE OR REPLACE ', 'CREATE ') END;
    END LOOP;

    EXECUTE format('CREATE OR REPLACE FUNCTION applied_migrations() '
                   'RETURNS TABLE (version integer, oldest_program integer) LANGUAGE sql AS %L',
                   (SELECT 'VALUES ' || string_agg((version, oldest_program)::text, ', '
                                                   ORDER BY version) FROM migrations));

    SELECT string_agg(quote_ident(pubname), ', ') INTO v_publications FROM pg_publication
    WHERE pubname IN (SELECT pubname FROM pg_publication_tables WHERE schemaname = v_name);
    IF v_publications IS NOT NULL THEN
        RAISE WARNING USING ERRCODE = '01PB1', MESSAGE = format(
            'publication %s includes the tables of schema %I, and its subscribers stop until they '
            'have the same tables: load `pg_dump --schema-only` of that schema into each, then run '
            'ALTER SUBSCRIPTION ... REFRESH PUBLICATION; or publish only your own tables',
            v_publications, v_name);
    END IF;

    IF v_version = 0 THEN
        -- Without this row, the first call begins a quiet period.
        INSERT INTO server (started_at, table_oid, id, quiet_ms)
        SELECT pg_postmaster_start_time(), 'server'::regclass, 0, 0 WHERE NOT p_was_lost;
        RETURN;
    END IF;
    PERFORM repair_tables(); -- for what happened before the schema had its triggers

    -- Replaced objects keep their grants. On a new table, a role gets what it has on `sessions` if
    -- it could run a node or has that on every table. A new function gets the grants of beat(),
    -- except that one with its owner's rights is never opened to PUBLIC here.
    FOR v_statement IN
        SELECT format('REVOKE ALL ON FUNCTION %s FROM PUBLIC', oid::regprocedure) FROM pg_proc
        WHERE pronamespace = v_schema AND oid <> ALL (v_old_functions)
          AND NOT has_function_privilege('public', 'beat(jsonb)', 'EXECUTE')
        UNION ALL
        SELECT format('GRANT %s ON %s TO %s%s', privilege_type, target,
                      coalesce(nullif(grantee, 0)::regrole::text, 'PUBLIC'),
                      CASE WHEN is_grantable THEN ' WITH GRANT OPTION' END)
        FROM (SELECT 'TABLE ' || c.oid::regclass AS target, a.*
              FROM pg_class c, pg_class model, aclexplode(model.relacl) a
              WHERE model.oid = 'sessions'::regclass AND c.relnamespace = v_schema
                AND c.relkind IN ('r', 'p', 'v') AND c.oid <> ALL (v_old_tables)
                AND (has_table_privilege(grantee, model.oid, 'UPDATE')
                     OR (SELECT bool_and(has_table_privilege(grantee, oid, privilege_type))
                         FROM pg_class WHERE oid = ANY (v_old_tables) AND relkind = 'r'))
              UNION ALL
              SELECT 'FUNCTION ' || f.oid::regprocedure, a.*
              FROM pg_proc f, pg_proc model, aclexplode(model.proacl) a
              WHERE model.oid = 'beat(jsonb)'::regprocedure AND f.pronamespace = v_schema
                AND f.oid <> ALL (v_old_functions) AND NOT (f.prosecdef AND grantee = 0)) grants
    LOOP
        EXECUTE v_statement;
    END LOOP;
END;
