/* The SQL that installs and upgrades the schema, put together from sql/ (see its README). */
#pragma once

#include <stdbool.h>

#include "base/error.h"

/* The last migration that this program knows. */
int migration_latest(void);

/* Statements for one transaction, which apply whatever is missing and may be repeated. If they
 * have to begin from nothing and `was_lost` is set, the new schema begins with a quiet period, as
 * there may be leaders that it has never heard of. The caller frees the text; NULL without memory.
 */
char *migration_statements(const char *schema, bool was_lost);

/* The same as a script for psql. A bad schema name is ERROR_INVALID. The caller frees the text. */
char *migration_script(const char *schema, struct error *error);
