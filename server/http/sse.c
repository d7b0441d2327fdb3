#include "http/sse.h"

#include <string.h>

#define DATA_FIELD "data: "
#define BREAK_SIZE sizeof("\n" DATA_FIELD)
#define START_SIZE (sizeof("id: \n" DATA_FIELD) + LIMIT_KEY_BYTES)

static void append(struct sse_buffer *events, const char *bytes, size_t size)
{
    memcpy(events->bytes + events->size, bytes, size);
    events->size += size;
}

static void append_text(struct sse_buffer *events, const char *text)
{
    append(events, text, strlen(text));
}

/* An id comes back in a header, which loses control characters and the spaces around it. Without
 * an id the reader keeps the one before, so it may get a tuple twice but misses none. */
static bool survives_as_id(const char *text, size_t size)
{
    for (size_t i = 0; i < size; i++)
        if ((unsigned char)text[i] < ' ' || text[i] == '\x7f')
            return false;
    return size > 0 && text[0] != ' ' && text[size - 1] != ' ';
}

static void start_event(struct sse_buffer *events, const struct key *key)
{
    char id[LIMIT_KEY_BYTES + 1];
    size_t size = key->type == KEY_NONE ? 0 : key_to_text(key, id);
    if (survives_as_id(id, size)) {
        append_text(events, "id: ");
        append(events, id, size);
        append_text(events, "\n");
    }
    append_text(events, DATA_FIELD);
}

bool sse_has_room(const struct sse_buffer *events)
{
    return events->capacity - events->size > START_SIZE + BREAK_SIZE;
}

size_t sse_add(struct sse_buffer *events, struct cursor_run tuple, const struct key *key)
{
    if (!events->inside_line)
        start_event(events, key);
    size_t room = events->capacity - events->size - BREAK_SIZE;
    size_t size = tuple.size < room ? tuple.size : room;

    /* A CR would end the field, and let the rest of the tuple pose as other fields. */
    const char *carriage_return = memchr(tuple.bytes, '\r', size);
    if (carriage_return) {
        size = (size_t)(carriage_return - tuple.bytes);
        append(events, tuple.bytes, size);
        append_text(events, "\n" DATA_FIELD);
        events->inside_line = true;
        return size + 1;
    }
    append(events, tuple.bytes, size);
    events->inside_line = tuple.bytes[size - 1] != '\n';
    if (!events->inside_line)
        append_text(events, "\n");
    return size;
}
