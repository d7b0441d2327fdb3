/* Logs in to one host, at whichever of its addresses first proves to accept writes. */
#pragma once

#include "base/error.h"
#include "store/pg_connection.h"
#include "store/target.h"

/* Tries each address, the next one `stagger_ms` later or as soon as one fails. Blocks until one
 * succeeds, all have failed or `cancel_fd` is readable. */
struct pg_connection *pg_login(const struct target *target, const struct db_host *host,
                               const struct addresses *addresses, int stagger_ms, int cancel_fd,
                               struct error *error);
