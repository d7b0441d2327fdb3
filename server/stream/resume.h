/* Places a cursor that says where it stopped, by key or by epoch, but only if the tuples held show
 * that none is missing. Otherwise it ends in a gap. */
#pragma once

#include "stream/state.h"

/* Checks the request, and copies what a later resume_check() needs into the cursor. */
bool resume_begin(struct cursor *cursor, const struct cursor_request *request, struct error *error);

void resume_by_epoch(struct cursor *cursor, const struct cursor_request *request, int64_t now_ms);

/* Puts a seeking cursor in service if its key has come, or ends it if that is not going to. */
void resume_check(struct cursor *cursor, int64_t now_ms);

/* Checks all seeking cursors and an awaited mark. Returns when the next wait runs out. */
int64_t resume_check_all(struct stream *stream, int64_t now_ms);
