/* Writes a candidate's input to the journal, whether it leads or not. The group's stream is the
 * buffer (stream/spool.h), and a batch is what gathered there while the last one was under way. A
 * writer without input still calls now and then, to prune and to hear of a new server. */
#pragma once

#include "journal/journal.h"
#include "journal/receipt.h"
#include "stream/stream.h"

struct journal_writer;

/* The first three count each tuple of the stream once, when it commits. */
struct journal_writer_stats {
    uint64_t written;
    uint64_t duplicates;
    uint64_t conflicts;
    uint64_t restored;    /* written again because a new server lacked them */
    uint64_t uncommitted; /* waiting in the stream */
};

/* Runs when the database has checked the settings. After a `refusal` nothing more is written. */
typedef void journal_writer_opened(void *user, const struct error *refusal);

/* The stream must outlive the writer. */
struct journal_writer *journal_writer_new(struct journals *journals, const char *group,
                                          struct stream *stream, journal_writer_opened *opened,
                                          void *user);

/* Fails the receipts, which their owners still close, and logs what was not written. */
void journal_writer_free(struct journal_writer *writer);

/* The same for all writers. */
void journal_writers_free(struct journals *journals);

/* Call it for a new writer, and after stream_configure(). The journal, which is created if there is
 * none, gets the limits in the stream's options. */
void journal_writer_configure(struct journal_writer *writer, int64_t stop_timeout_ms);

/* For a node that is shutting down, after each turn of its loop. It raises `*until_ms` while tuples
 * are yet to be committed, and fails once a group's have waited for its stop-timeout. */
bool journal_writers_finish(struct journals *journals, int64_t *until_ms, struct error *error);

/* Why the journal does not take this node's tuples, or NULL. */
const struct error *journal_writer_refusal(const struct journal_writer *writer);

struct journal_writer_stats journal_writer_stats(const struct journal_writer *writer);
const struct journal *journal_writer_journal(const struct journal_writer *writer);

/* receipt_open(), for a producer of the writer's stream. */
struct receipt *journal_writer_open_receipt(struct journal_writer *writer, int64_t timeout_ms,
                                            stream_wake *wake, void *user);

bool journal_writers_exist(const struct journals *journals);
