/* A feed joins a stream to a group: the stream's output runs while this node leads the group.
 * Read and write it with stream/cursor.h and stream/producer.h, passing clock_now_ms(). */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include <uv.h>

#include "base/error.h"
#include "election/group.h"
#include "stream/stream.h"

/* All the feeds of a node. */
struct feeds;
struct feed;

struct feeds *feeds_new(uv_loop_t *loop, int64_t memory_bytes);

/* Once the node has shut down, and before its consumers are closed: tells what is lost with it.
 * Fails if anything has been lost while it ran; see feed/losses.h. */
bool feeds_conclude(struct feeds *feeds, struct error *error);

/* Call it once the elector will not step again, and before the node is freed. The loop must run
 * once more, to close a timer. */
void feeds_free(struct feeds *feeds);

size_t feeds_memory_bytes(const struct feeds *feeds);

/* Gives `group` a stream. It does not make the node a candidate. */
struct feed *feed_new(struct feeds *feeds, struct group *group,
                      const struct stream_options *options, struct error *error);

/* For how long the output may go on after an orderly end of a leadership. At first, 0. */
void feed_set_stop_timeout(struct feed *feed, int64_t timeout_ms);

/* Stops the output, and frees the feed and its stream once that has stopped. */
void feed_close(struct feed *feed);

struct stream *feed_stream(const struct feed *feed);
