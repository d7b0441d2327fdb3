/* One source of input: an upload, or stdin. It cuts bytes into lines and adds them to a stream. */
#pragma once

#include "stream/stream.h"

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
