/* What has become of each producer's tuples on their way from the stream to the journal. */
#pragma once

#include <stdbool.h>
#include <sys/queue.h>

#include "journal/connection.h"
#include "stream/stream.h"

/* All the receipts of one writer. */
struct receipts;

struct receipt {
    /* Of its tuples that are committed. */
    uint64_t accepted;
    uint64_t duplicates;
    uint64_t conflicts;
    bool all_committed;   /* see receipt_await_commit() */
    struct error failure; /* once this is set, the producer is woken and must give up */

    /* For receipt.c only. */
    LIST_ENTRY(receipt) link;
    struct receipts *receipts; /* NULL once they have gone */
    stream_wake *wake;
    void *user;
    STAILQ_HEAD(, receipt_range) uncommitted;
    struct receipt_range *newest; /* the last of those */
    int64_t timeout_ms;
    int64_t waiting_since_ms; /* TIME_NEVER unless its producer waits */
    bool awaits_commit;
    uint64_t awaited_end;
};

/* `append` is the call that writes the tuples of `stream`. */
struct receipts *receipts_new(struct journal_call *append, const struct stream *stream);

/* Fails the receipts, which their owners still close. */
void receipts_free(struct receipts *receipts);

/* It fails later receipts too. */
void receipts_fail(struct receipts *receipts, const struct error *error);

/* Follows each reply of append_journal(), for a batch of the tuples first <= number < end. */
void receipts_note_commit(struct receipts *receipts, uint64_t first, uint64_t end,
                          const char *outcomes);

/* The receipt fails once its producer has waited `timeout_ms` without a commit. */
struct receipt *receipt_open(struct receipts *receipts, int64_t timeout_ms, stream_wake *wake,
                             void *user);
void receipt_close(struct receipt *receipt);

/* These two are for a receipt that has not failed. The first follows each write of its producer,
 * which has added `count` tuples to the stream, and now waits for space if that is `full`. */
void receipt_note_write(struct receipt *receipt, uint64_t count, bool full);

/* Sets `all_committed` and wakes the producer once all that is in the stream now has committed.
 * That takes at least one reply, since a tuple that the stream took for a duplicate may be one that
 * a new server has lost. */
void receipt_await_commit(struct receipt *receipt);
