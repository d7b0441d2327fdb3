/* The fast way into a table, for a sink that is behind: it reads lines from the journal, splits
 * them into columns, and sends those back. If it is far behind, it stages the next batch on a
 * second connection while the server inserts, and the two connections take turns.
 *
 * It decides nothing. A batch commits whole, with the same rows as from sink_batch(), or it is
 * declined and left to sink_batch(), which finds the bad tuple, the gap or the fault. */
#pragma once

#include "store/client.h"

/* A batch whose columns are on the server, in an open transaction that has locked nothing. */
struct staged_batch {
    cJSON *request;     /* for sink_columns(); NULL if no batch is staged */
    int64_t last;       /* the position of its last tuple */
    bool is_far_behind; /* several more batches follow it */
};

/* All but `store` starts as zero. */
struct bulk {
    const struct store_config *store;
    struct client *second;    /* it may still be logging in */
    struct staged_batch next; /* on `second`; it follows the last batch that was delivered */
    bool wants_second;        /* that batch was far behind */
    int64_t second_retry_ms;  /* after it has failed, there is none until then */
};

/* Delivers the tuples after `position`, and may exchange `*client` for the second connection. It
 * takes over `request`, which is as for sink_batch(). Returns NULL after a failure, or a reply for
 * the caller to delete: like that of sink_batch(), or `moved` with the `position` that another sink
 * has moved the consumer to, or `declined`. */
cJSON *bulk_deliver(struct bulk *bulk, struct client **client, cJSON *request, int64_t position,
                    struct error *error);

/* Call this unless the next batch goes in bulk too. It closes the second connection. */
void bulk_end(struct bulk *bulk);
