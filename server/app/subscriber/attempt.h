/* How a subscriber's attempts to read begin to stream and end, whichever source they are on. */
#pragma once

#include "app/subscriber/state.h"

/* Has the client peek again after this long, instead of at the time set before. */
void attempt_wake_after(struct subscriber *subscriber, int64_t after_ms);

/* The source has accepted, and `subscriber->reply` describes it. */
bool attempt_begin_stream(struct subscriber *subscriber, int64_t now_ms, struct error *error);

/* Whether `subscriber->lines` can take more. If not, the client will be woken to ask again. */
bool attempt_make_room(struct subscriber *subscriber, int64_t now_ms);

/* Each of the rest closes the source, and drops the line that it left unfinished. */

/* Ends the subscriber in a final `state`. */
void attempt_end_subscriber(struct subscriber *subscriber, enum cursor_state state,
                            const struct error *why);

/* Sets the time of the next attempt, or ends a subscriber that does not follow. */
void attempt_retry(struct subscriber *subscriber, const struct error *why, int64_t now_ms);

/* The source says CURSOR_GAP or CURSOR_AHEAD, and holds `subscriber->oldest_key` onwards. */
void attempt_on_gap(struct subscriber *subscriber, enum cursor_state state, const struct error *why,
                    int64_t now_ms);

void attempt_close_source(struct subscriber *subscriber);
