/* A subscriber gives out whole lines only, since a takeover can come in the middle of one. For a
 * line that is longer than its buffer, it reserves the group's `max-tuple` out of
 * LIMIT_SUBSCRIBER_LINE_BYTES.
 */
#pragma once

#include "app/subscriber/state.h"

/* If this fails, try again later: meanwhile, holders whose clients have stalled are cut off. */
bool long_line_reserve(struct subscriber *subscriber, int64_t now_ms);

/* Gives the reservation back, if there is one, and the memory that the subscriber no longer uses.
 */
void long_line_release(struct subscriber *subscriber);
