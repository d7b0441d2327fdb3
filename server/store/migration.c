#include "store/migration.h"

#include <stdlib.h>
#include <string.h>

#include "base/embed.h"
#include "store/sql.h"
#include "store/target.h"

extern const struct embedded_file migration_files[];

/* The number in the name of a file of migrations/, and 0 for any other file. */
static int version_of(const struct embedded_file *file)
{
    const char *folder = strstr(file->name, "migrations/");
    return folder != NULL ? (int)strtol(folder + strlen("migrations/"), NULL, 10) : 0;
}

int migration_latest(void)
{
    int latest = 0;
    for (const struct embedded_file *file = migration_files; file->name != NULL; file++)
        latest = version_of(file) > latest ? version_of(file) : latest;
    return latest;
}

/* Adds each file whose name contains `part`, between `before` and `after`. */
static void add_files(struct sql *sql, const char *part, const char *before, const char *after)
{
    for (const struct embedded_file *file = migration_files; file->name != NULL; file++)
        if (strstr(file->name, part) != NULL)
            sql_add(sql, "%s\n-- %s\n%s%s", before, file->name, file->data, after);
}

/* The schema's name is passed in search_path, so that it never stands inside a dollar quote. */
static void add_statements(struct sql *sql, const char *schema, bool was_lost)
{
    sql_add(sql,
            "SET TRANSACTION ISOLATION LEVEL READ COMMITTED;\n"
            "SET LOCAL standard_conforming_strings = on;\n"
            "SET LOCAL client_min_messages = warning;\n"
            "SET LOCAL statement_timeout = 0;\n"
            "SET LOCAL lock_timeout = '5s';\n"
            "SET LOCAL search_path = %s, pg_temp;\n"
            "DO $install$ DECLARE\n"
            "p_was_lost boolean := %s;\n"
            "p_versions integer[] := '{}'::integer[]",
            sql_identifier(schema).text, was_lost ? "true" : "false");
    for (const struct embedded_file *file = migration_files; file->name != NULL; file++)
        if (version_of(file) > 0)
            sql_add(sql, " || %d", version_of(file));
    sql_add(sql, ";\np_migrations text[] := '{}'::text[]");
    add_files(sql, "migrations/", " || text $file$", "$file$");
    sql_add(sql, ";\np_functions text[] := '{}'::text[]");
    add_files(sql, "functions/", " || text $file$", "$file$");
    add_files(sql, "install.sql", ";\nBEGIN", "END $install$;\n");
}

char *migration_statements(const char *schema, bool was_lost)
{
    struct sql sql;
    sql_begin(&sql);
    add_statements(&sql, schema, was_lost);
    return sql_end(&sql);
}

char *migration_trial(const char *schema)
{
    struct sql sql;
    sql_begin(&sql);
    add_statements(&sql, schema, false);
    sql_add(&sql, "ROLLBACK");
    return sql_end(&sql);
}

char *migration_script(const char *schema, struct error *error)
{
    if (!target_check_schema(schema, error))
        return NULL;
    const struct identifier name = sql_identifier(schema);
    struct sql sql;
    sql_begin(&sql);
    sql_add(
        &sql,
        "-- Installs or upgrades pgbaton's schema, to version %d. It is safe to run again, and\n"
        "-- while nodes run; after a lock timeout, run it again. Then, for the nodes' role:\n"
        "--   GRANT USAGE ON SCHEMA %s TO ...;\n"
        "--   GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA %s TO ...;\n"
        "--   GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA %s TO ...;\n"
        "BEGIN;\n"
        "SET LOCAL client_encoding = 'UTF8';\n",
        migration_latest(), name.text, name.text, name.text);
    add_statements(&sql, schema, false);
    sql_add(&sql, "\nCOMMIT;\n");
    char *script = sql_end(&sql);
    if (script == NULL)
        error_memory(error);
    return script;
}

char *migration_blockers_query(const char *schema, int64_t older_than_ms)
{
    struct sql sql;
    sql_begin(&sql);
    sql_add(&sql, "SET LOCAL search_path = %s, pg_temp; SET LOCAL lock_timeout = %d;",
            sql_identifier(schema).text, (int)older_than_ms);
    add_files(&sql, "blockers.sql", "", "");
    return sql_end(&sql);
}
