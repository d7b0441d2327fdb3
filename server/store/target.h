/* Where and how to connect: a store_config that has been parsed and checked. It never changes, so
 * threads may share it. */
#pragma once

#include <arpa/inet.h>
#include <net/if.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <libpq-fe.h>

#include "base/error.h"
#include "store/config.h"

#define MAX_ADDRESSES 8 /* of one host; further ones are not tried */

/* One entry of the list of hosts. Each part may be empty. */
struct db_host {
    const char *name; /* or the folder of a Unix socket */
    const char *address;
    const char *port;
};

struct addresses {
    size_t count;
    char text[MAX_ADDRESSES][INET6_ADDRSTRLEN + IF_NAMESIZE];
};

struct target {
    char *schema;
    char *path;
    bool pooled;                /* the URI announces a pooler */
    int64_t connect_timeout_ms; /* 0 unless the user set one */
    size_t host_count;
    struct db_host *hosts;
    const char *sslmode; /* these two replace the user's, unless NULL */
    const char *sslrootcert;
    PQconninfoOption *given;
    PQconninfoOption *effective; /* with the PG* variables and the service file filled in */
};

/* A bad URI or schema name is ERROR_INVALID. A NULL schema is "pgbaton", a NULL path "". */
struct target *target_new(const struct store_config *config, struct error *error);
void target_free(struct target *target);

bool target_check_schema(const char *schema, struct error *error);

/* Looks the name up anew. Nothing can interrupt this. A Unix socket has one empty address. */
bool target_resolve(const struct db_host *host, struct addresses *addresses, struct error *error);

/* Begins a non-blocking connect to `host` at the numeric `address`, if that is not empty. Any
 * server will do, even a standby. Reads the password file anew. NULL without memory. */
PGconn *target_connect(const struct target *target, const struct db_host *host,
                       const char *address);
