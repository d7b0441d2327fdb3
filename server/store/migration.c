#include "store/migration.h"

#include <stdlib.h>
#include <string.h>

#include "base/check.h"
#include "base/embed.h"
#include "store/sql.h"
#include "store/target.h"

extern const struct embedded_file migration_files[];

/* The schema's name is read from search_path, so that it never stands inside a dollar quote.
 * Installers queue for the advisory lock; for any other lock they wait only briefly, because the
 * nodes' beats would queue behind them. */
static const char preamble[] =
    "SET LOCAL statement_timeout = 0;\n"
    "SET LOCAL lock_timeout = '5s';\n"
    "DO $setup$\n"
    "DECLARE\n"
    "    wanted text := (parse_ident(current_setting('search_path'), false))[1];\n"
    "BEGIN\n"
    "    PERFORM pg_advisory_xact_lock(hashtext('pgbaton migrate'), hashtext(wanted));\n"
    "    SET LOCAL lock_timeout = '100ms';\n"
    "    IF NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = wanted) THEN\n"
    "        EXECUTE format('CREATE SCHEMA %I', wanted);\n"
    "    END IF;\n"
    "    IF to_regclass(format('%I.migrations', wanted)) IS NULL THEN\n"
    "        EXECUTE format('CREATE TABLE %I.migrations (\n"
    "            version int PRIMARY KEY,\n"
    "            oldest_program int NOT NULL,\n"
    "            applied_at timestamptz NOT NULL DEFAULT now())', wanted);\n"
    "    END IF;\n"
    "END\n"
    "$setup$;\n";

/* The number of the folder that holds the file. */
static int version_of(const struct embedded_file *file)
{
    const char *folder = strrchr(file->name, '/');
    CHECK(folder != NULL);
    while (folder > file->name && folder[-1] != '/')
        folder--;
    return (int)strtol(folder, NULL, 10);
}

int migration_latest(void)
{
    int latest = 0;
    for (const struct embedded_file *file = migration_files; file->name != NULL; file++)
        latest = version_of(file);
    return latest;
}

/* Returns the first file of the next migration. */
static const struct embedded_file *add_migration(struct sql *sql, const struct embedded_file *file,
                                                 bool was_lost)
{
    int version = version_of(file);
    sql_add(sql,
            "\nDO $migration$ BEGIN\n"
            "IF EXISTS (SELECT oldest_program FROM migrations WHERE version >= %d) THEN\n"
            "    RETURN;\n"
            "END IF;\n"
            "INSERT INTO migrations (version, oldest_program) VALUES (%d, 1);\n",
            version, version);
    for (; file->name != NULL && version_of(file) == version; file++)
        sql_add(sql, "\nEXECUTE $file$\n%s$file$;\n", file->data);
    sql_add(sql, "%sEND $migration$;\n", was_lost && version == 1 ? "DELETE FROM server;\n" : "");
    return file;
}

static void add_statements(struct sql *sql, const char *schema, bool was_lost)
{
    sql_add(sql,
            "SET TRANSACTION ISOLATION LEVEL READ COMMITTED;\n"
            "SET LOCAL standard_conforming_strings = on;\n"
            "SET LOCAL search_path = %s, pg_temp;\n%s",
            sql_identifier(schema).text, preamble);
    for (const struct embedded_file *file = migration_files; file->name != NULL;)
        file = add_migration(sql, file, was_lost);
}

char *migration_statements(const char *schema, bool was_lost)
{
    struct sql sql;
    sql_begin(&sql);
    add_statements(&sql, schema, was_lost);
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
