/* Tuples as server-sent events. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "stream/cursor.h"
#include "stream/key.h"

/* A buffer of the caller's, which is filled with events. */
struct sse_buffer {
    char *bytes;
    size_t size;
    size_t capacity;
    bool inside_line; /* the last event is unfinished, here or in what was sent before */
};

/* Whether sse_add() is sure to take something. */
bool sse_has_room(const struct sse_buffer *events);

/* Adds as much of one tuple as fits, and returns how many of its bytes that was. */
size_t sse_add(struct sse_buffer *events, struct cursor_run tuple, const struct key *key);
