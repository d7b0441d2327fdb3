/* One source of a group's tuples, such as an upload or stdin. It is used like a producer
 * (stream/producer.h), whether the group keeps its stream in memory or in a journal. With a
 * journal, the end of the input and a bad line both give PRODUCER_FULL until the tuples before them
 * are committed. */
#pragma once

#include "election/group.h"
#include "stream/producer.h"

struct input;

/* The group must have a stream (hosted_stream()). The input fails with ERROR_UNAVAILABLE once it
 * has waited `timeout_ms`, which may be TIME_NEVER, for a journal that commits nothing. */
struct input *input_open(const struct group *group, int64_t timeout_ms, stream_wake *wake,
                         void *user);

/* It accepts NULL, and is safe after the node has left the group. */
void input_close(struct input *input);

enum producer_result input_write(struct input *input, const char *bytes, size_t size, size_t *taken,
                                 int64_t now_ms, struct error *error);
enum producer_result input_finish(struct input *input, int64_t now_ms, struct error *error);

/* With a journal, `accepted` counts the tuples that are committed and were new to it. */
struct producer_counts input_counts(const struct input *input);
