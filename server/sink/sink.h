/* Copies a journal into a table, each tuple once. A batch is one call of sink_batch() in sql/,
 * which commits the rows with the consumer's position. So a sink keeps no state that matters: it
 * may be killed at any moment, repeat a call whose reply was lost, and run beside others. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "store/config.h"

struct sink_progress {
    int64_t delivered; /* by this sink, as far as it has heard */
    int64_t skipped;
    int64_t lag; /* tuples that the consumer has yet to get */
};

struct sink_config {
    struct store_config store;
    const char *group;
    const char *into; /* a table, as SQL names it; exactly one of these two is set */
    const char *sql;
    const char *consumer; /* NULL for the table's name */
    bool skip_bad_tuples;
    bool skip_gaps;
    bool until_empty;

    const volatile sig_atomic_t *stop_wanted; /* looked at between batches */
    /* Optional. Runs after each batch, also an empty one. */
    void (*on_progress)(void *user, const struct sink_progress *progress);
    void *user;
};

/* Blocks until it is stopped, or has nothing left with `until_empty`. It waits out whatever can
 * pass by itself, such as an outage, and fails when somebody must act. */
bool sink_run(const struct sink_config *config, struct error *error);
