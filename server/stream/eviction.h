/* Makes space for new tuples by evicting the oldest blocks. A block stays while a consumer is owed
 * one of its tuples: the producer waits, and a consumer that stalls meanwhile is cut off. When
 * `memory` is used up, blocks that nobody wants go first, and then those of the largest stream. */
#pragma once

#include "stream/state.h"

/* Makes the tuples, and the index if it is used, ready for one more tuple. */
enum producer_result eviction_make_space(struct stream *stream, const struct tuple *tuple,
                                         struct error *error);

/* Cuts off the consumers that have stalled. Returns when to call again, or TIME_NEVER. */
int64_t eviction_tick(struct stream *stream, int64_t now_ms);
