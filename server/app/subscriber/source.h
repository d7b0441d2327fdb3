/* The two places that a subscriber reads from. Call these only while it holds no whole line. */
#pragma once

#include "app/subscriber/state.h"

/* Opens `subscriber->local` if the output may be on this node. False if that is for the leader to
 * give.
 */
bool local_source_open(struct subscriber *subscriber, int64_t now_ms);

/* Reads a batch, or ends the attempt. False if the output has turned out not to be here. */
bool local_source_step(struct subscriber *subscriber, int64_t now_ms);

/* Calls the leader, waits for a turn at that, or ends the attempt. */
void remote_source_open(struct subscriber *subscriber, int64_t now_ms);

/* Lets the call go on, or ends the attempt. */
void remote_source_step(struct subscriber *subscriber, int64_t now_ms);
