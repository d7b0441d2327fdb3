/* A feed joins a stream to a group: the stream's output runs while this node leads the group.
 * Read and write it with stream/cursor.h and stream/producer.h, passing clock_now_ms(). */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <uv.h>

#include "base/error.h"
#include "election/group.h"
#include "stream/stream.h"

/* All the feeds of a node. They use group_set_data(). */
struct feeds;

struct feeds *feeds_new(uv_loop_t *loop, int64_t memory_bytes);

/* Call it once the elector will not step again, and before the node is freed. The loop must run
 * once more, to close a timer. */
void feeds_free(struct feeds *feeds);

size_t feeds_memory_bytes(const struct feeds *feeds);

/* Makes this node a candidate of `group`, with a stream; if it has one, changes the settings. On
 * failure (ERROR_INVALID, ERROR_CONFLICT, ERROR_LIMIT) nothing has changed. */
bool feed_join(struct feeds *feeds, struct group *group, const struct group_options *election,
               const struct stream_options *options, struct error *error);

/* Resigns and leaves the group, with or without a stream. Once the output has stopped, the stream's
 * cursors end, its producers fail and its tuples are gone. */
void feed_leave(struct group *group);

/* The stream of a group that feed_join() has joined, else NULL. Do not keep the pointer. */
struct stream *feed_stream(const struct group *group);
