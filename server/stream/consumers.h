/* How far the consumers of the output have got. A consumer is a cursor that reads the output, is
 * not lossy and is not still seeking its key. */
#pragma once

#include "stream/state.h"

bool consumers_include(const struct cursor *cursor);

/* Whether this is a consumer that is inside a line, or took bytes that are still in the process. */
bool consumers_is_writing(const struct cursor *cursor);

/* Leaves out what waits in the kernel, because that is lost if the machine fails. */
uint64_t consumers_received_place(const struct cursor *cursor);

/* Among the consumers of the present leadership, or of the one that ended. NO_PLACE if none. */
uint64_t consumers_slowest_given(const struct stream *stream, bool leadership_ended);
uint64_t consumers_slowest_received(const struct stream *stream);

bool consumers_are_flushed(const struct stream *stream);

/* Up to where its reader is sure to get the tuples, even if the cursor is cut off now. */
uint64_t consumers_safe_place(const struct cursor *cursor);

/* Whether tuples that count as given may never reach their reader. */
bool consumers_may_lose_given(const struct stream *stream);
