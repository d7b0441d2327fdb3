/* Tuples of a stream, as the arguments of append_journal(). */
#pragma once

#include "stream/stream.h"

struct batch {
    uint64_t first; /* it has the tuples first <= number < end */
    uint64_t end;
    char *keys; /* a PostgreSQL array */
    char *lines;
    size_t bytes; /* of the lines */
    /* The keys as text, in the order of key_rank() in the SQL. Both are NULL if there are none. */
    char *lowest;
    char *highest;
    bool ascending;
};

/* Takes the oldest tuples that are not committed, up to LIMIT_JOURNAL_BATCH_TUPLES and `max_bytes`;
 * but at least one, if there is any. */
struct batch batch_make(const struct stream *stream, size_t max_bytes);

/* Leaves it all zero. */
void batch_free(struct batch *batch);
