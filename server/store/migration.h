/* The SQL that installs and upgrades the schema, put together from sql/ (see its README). */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

/* The SQLSTATE of a warning from install.sql that the operator must see. */
#define MIGRATION_WARNING "01PB1"

/* The last migration that this program knows. */
int migration_latest(void);

/* Statements for one transaction, which apply whatever is missing and may be repeated. If they
 * have to begin from nothing and `was_lost` is set, the new schema begins with a quiet period, as
 * there may be leaders that it has never heard of. The caller frees the text; NULL without memory.
 */
char *migration_statements(const char *schema, bool was_lost);

/* The same, but they roll back at the end. */
char *migration_trial(const char *schema);

/* The same as a script for psql. A bad schema name is ERROR_INVALID. The caller frees the text. */
char *migration_script(const char *schema, struct error *error);

/* A query whose one row, if any, names the transactions that hold up calls. The caller frees the
 * text; NULL without memory. */
char *migration_blockers_query(const char *schema, int64_t older_than_ms);
