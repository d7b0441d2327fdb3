/* Checks and copies a very long line on another thread, since that would keep a beat waiting. */
#pragma once

#include "stream/state.h"

#define LONG_LINE_BYTES ((size_t)1 << 20)

struct long_line {
    struct producer *producer; /* NULL once it has lost interest */
    bool ready;

    /* The other thread's until it is ready. */
    char *input;
    struct stream_options options; /* under which it was scanned */
    struct tuple tuple;            /* its line is NULL if there was no memory for the copy */
    bool valid;
    struct scan_result scan;
};

/* Takes over `input`, the allocation in which `tuple` lies. Wakes the producer when it is ready. */
struct long_line *long_line_begin(struct producer *producer, char *input, struct tuple tuple);

/* Scans it again if `format` or `key` have changed meanwhile. Returns whether it can be used. */
bool long_line_is_ready(struct long_line *line);

/* With `stored`, the stream's tuples own the copy. Safe on NULL, and before it is ready. */
void long_line_free(struct long_line *line, bool stored);
