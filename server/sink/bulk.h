/* The fast way into a table, for a sink that is behind: it reads lines from the journal, splits
 * them into columns, and sends those back. It splits the next batch while the server inserts.
 *
 * It decides nothing. A batch commits whole, with the same rows as from sink_batch(), or it is
 * declined and left to sink_batch(), which finds the bad tuple, the gap or the fault. */
#pragma once

#include "sink/columns.h"
#include "store/client.h"

/* A batch that has been read ahead. All zero is none. */
struct bulk {
    int64_t server; /* the journal's server_id at the read */
    int64_t after;  /* it has the tuples that follow this position */
    int64_t last;   /* up to this one */
    struct columns columns;
};

/* Delivers the tuples after `position`. It takes over `request`, which is as for sink_batch().
 * Returns NULL after a failure, or a reply for the caller to delete: like that of sink_batch(), or
 * `moved` with the `position` that another sink has moved the consumer to, or `declined`. */
cJSON *bulk_deliver(struct bulk *bulk, struct client *client, cJSON *request, int64_t position,
                    struct error *error);

void bulk_clear(struct bulk *bulk);
