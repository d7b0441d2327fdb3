/* Tuples as server-sent events. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "stream/cursor.h"
#include "stream/key.h"

struct events {
    char *bytes;
    size_t size;
    size_t capacity;
    bool inside_line; /* the last event is unfinished, here or in what was sent before */
};

/* Whether events_add() is sure to take something. */
bool events_have_room(const struct events *events);

/* Adds as much of one tuple as fits, and returns how many of its bytes that was. */
size_t events_add(struct events *events, struct cursor_run tuple, const struct key *key);
