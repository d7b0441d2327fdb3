/* Cuts the body of a stream into whole lines, and leaves out the blank ones that keep it alive. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

/* Start with all zero, and free `bytes`. */
struct line_buffer {
    char *bytes;
    size_t size;
    size_t capacity;
    size_t whole_size; /* up to and including the last newline */
};

/* Fails without memory, and on a line that is longer than any tuple can be. */
bool line_buffer_add(struct line_buffer *buffer, const char *bytes, size_t size,
                     struct error *error);

/* Forgets the whole lines, and keeps the one that has only begun. */
void line_buffer_drop_whole(struct line_buffer *buffer);

/* Frees the room that is not in use. */
void line_buffer_shrink(struct line_buffer *buffer);
