/* One source of input: an upload, or stdin. It cuts bytes into lines and adds them to a stream. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "stream/stream.h"

struct producer;

enum producer_result {
    PRODUCER_OK,
    PRODUCER_FULL, /* no room: wait for the wake, then offer what was not taken again */
    /* The lines before stand, and the producer can only be closed. The error starts with "line N"
     * and is ERROR_INVALID, ERROR_CONFLICT (key order), ERROR_LIMIT (size) or ERROR_MEMORY; or it
     * is ERROR_NOT_FOUND, because the node has left the group. */
    PRODUCER_FAILED,
};

struct producer_counts {
    uint64_t accepted;
    uint64_t duplicates;
    uint64_t skipped;
    uint64_t line; /* the line being read, from 1; after a failure, the bad one */
};

struct producer *producer_open(struct stream *stream, stream_wake *wake, void *user);

/* Drops a half line. Safe after the stream has gone. */
void producer_close(struct producer *producer);

/* Takes bytes that may be cut anywhere. `*taken` is `size` unless the result says otherwise. */
enum producer_result producer_write(struct producer *producer, const char *bytes, size_t size,
                                    size_t *taken, int64_t now_ms, struct error *error);

/* The input has ended in order, so a last line without a newline counts. Repeat it after FULL. */
enum producer_result producer_finish(struct producer *producer, int64_t now_ms,
                                     struct error *error);

struct producer_counts producer_counts(const struct producer *producer);
