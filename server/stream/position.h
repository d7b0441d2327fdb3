/* Where a cursor stands among the tuples, whether it may move on, and waking who may. */
#pragma once

#include "stream/state.h"

/* False for the two WHEN ports, which select tuples by this node's role when they arrived. */
bool position_reads_output(const struct cursor *cursor);

/* Between lines, passes over the tuples that have been evicted or are not meant for the cursor. */
void position_skip_ahead(struct cursor *cursor);

/* This goes by the stream's own state. The caller must still check the lease. */
bool position_may_begin_line(const struct cursor *cursor);

/* Whether the tuples from the cursor's place on must be kept for it. It may skip ahead first. */
bool position_is_owed(struct cursor *cursor);

/* Owners are told to try again once for each time that they had to stop. */
void wake_cursor(struct cursor *cursor);
void wake_cursors_with_data(struct stream *stream);
void wake_producers(struct stream *stream);
