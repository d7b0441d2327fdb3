/* The mark is the last key that all consumers were given. A leader that steps down passes it on,
 * so that its successor repeats nothing, and says in it whether tuples were lost. */
#pragma once

#include "stream/state.h"

bool mark_make(const struct stream *stream, enum mark_verdict verdict,
               char mark[static LIMIT_MARK_BYTES + 1]);

/* Makes a new output wait for the marked tuple. False if `mark` is NULL or cannot be used. */
bool mark_await(struct stream *stream, const char *mark, int64_t now_ms);

/* Starts the output after the marked tuple if that has come, or with the replay window if it is not
 * going to. Returns when the wait runs out, or TIME_NEVER if there is none. */
int64_t mark_check(struct stream *stream, int64_t now_ms);
