#include "follow/line_buffer.h"

#include <stdlib.h>
#include <string.h>

#include "stream/options.h"

bool line_buffer_add(struct line_buffer *buffer, const char *bytes, size_t size,
                     struct error *error)
{
    if (buffer->size - buffer->whole_size > STREAM_TUPLE_MAX_BYTES)
        return error_set(error, ERROR_LIMIT, "the leader sent a line longer than any tuple");
    if (buffer->size + size > buffer->capacity) {
        size_t capacity = 2 * (buffer->size + size);
        char *grown = realloc(buffer->bytes, capacity);
        if (!grown)
            return error_memory(error);
        buffer->bytes = grown;
        buffer->capacity = capacity;
    }
    for (const char *end = bytes + size; bytes < end;) {
        if (*bytes == '\n' && buffer->size == buffer->whole_size) {
            bytes++;
            continue;
        }
        const char *newline = memchr(bytes, '\n', (size_t)(end - bytes));
        size_t piece = (size_t)((newline ? newline + 1 : end) - bytes);
        memcpy(buffer->bytes + buffer->size, bytes, piece);
        buffer->size += piece;
        if (newline)
            buffer->whole_size = buffer->size;
        bytes += piece;
    }
    return true;
}

void line_buffer_drop_whole(struct line_buffer *buffer)
{
    if (buffer->whole_size == 0)
        return;
    buffer->size -= buffer->whole_size;
    memmove(buffer->bytes, buffer->bytes + buffer->whole_size, buffer->size);
    buffer->whole_size = 0;
}

void line_buffer_shrink(struct line_buffer *buffer)
{
    char *shrunk = realloc(buffer->bytes, buffer->size + 1);
    if (!shrunk)
        return;
    buffer->bytes = shrunk;
    buffer->capacity = buffer->size + 1;
}
