/* Which database to use, as the user gave it. */
#pragma once

#include <stdbool.h>

#define STORE_OLDEST_SERVER 12 /* the major version of PostgreSQL */

struct store_config {
    const char *db;     /* URI or conninfo; NULL or empty for libpq's PG* variables */
    const char *schema; /* any name of up to LIMIT_SCHEMA_BYTES */
    const char *path;   /* whose notifications to listen for */
    /* A store that is not the node's first leaves the schema to that one, which alone knows whether
     * a missing schema has been lost. */
    bool never_installs;
};
