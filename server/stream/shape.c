#include "stream/shape.h"

#include <string.h>

#include "stream/byte_classify.h"

_Static_assert(LIMIT_KEY_DEPTH <= 16, "a piece has a bit for each path");

#define PIECE_BYTES 16
/* The most that is read between two checks against the limit. */
#define MARGIN_BYTES (PIECE_BYTES + 16)

/* Returns the last piece that it adds. If there are too many, it empties the shape instead. */
static struct shape_piece *add_pieces(struct shape *shape, const char *text, const char *end)
{
    while (shape->count < SHAPE_PIECES) {
        size_t size = end - text < PIECE_BYTES ? (size_t)(end - text) : PIECE_BYTES;
        struct shape_piece *piece = &shape->pieces[shape->count++];
        *piece = (struct shape_piece){.size = (uint8_t)size};
        memcpy(piece->text, text, size);
        memset(piece->mask, 0xff, size);
        text += size;
        if (text == end)
            return piece;
    }
    shape->count = 0;
    return NULL;
}

/* The end of the string, number or word at `at`, in a valid line. */
static const char *skip_token(const char *at)
{
    if (*at != '"') {
        while (!strchr(",]} \t\r", *at))
            at++;
        return at;
    }
    for (at++; *at != '"'; at++)
        at += *at == '\\';
    return at + 1;
}

static const char *skip_any(const char *at, const char *bytes)
{
    while (strchr(bytes, *at))
        at++;
    return at;
}

void shape_learn(struct shape *shape, const char *line, const struct scan_result *scan,
                 size_t path_count)
{
    static const char between_tokens[] = "{}[],: \t\r";
    shape->count = 0;
    shape->path_count = path_count;
    const char *at = skip_any(line, between_tokens);
    while (*at != '\n') {
        const char *end = skip_token(at);
        if (*skip_any(end, " \t\r") != ':') {
            struct shape_piece *piece = add_pieces(shape, line, at);
            if (!piece)
                return;
            piece->then_value = true;
            for (size_t i = 0; i < path_count; i++)
                piece->paths |= (uint16_t)((unsigned)(at == scan->values[i].text) << i);
            line = end;
        }
        at = skip_any(end, between_tokens);
    }
    (void)add_pieces(shape, line, at + 1);
}

static inline const char *match_number(const char *at, const char *last)
{
    at += *at == '-';
    const char *end = byte_skip_to(at, last + MARGIN_BYTES, byte_not_digit);
    if (end == at || (*at == '0' && end > at + 1) || end >= last)
        return NULL;
    if (*end != '.')
        return end;
    at = end + 1;
    end = byte_skip_to(at, last + MARGIN_BYTES, byte_not_digit);
    return end > at ? end : NULL;
}

static inline const char *match_value(const char *at, const char *last)
{
    if (*at == '"') {
        at = byte_skip_to(at + 1, last + MARGIN_BYTES, byte_not_plain);
        return *at == '"' ? at + 1 : NULL;
    }
    if (*at <= '9')
        return match_number(at, last);
    if (memcmp(at, "true", 4) == 0 || memcmp(at, "null", 4) == 0)
        return at + 4;
    return memcmp(at, "false", 5) == 0 ? at + 5 : NULL;
}

const char *shape_match(const struct shape *shape, const char *line, const char *limit,
                        struct scan_result *result)
{
    if (shape->count == 0 || limit - line <= MARGIN_BYTES)
        return NULL;
    const char *last = limit - MARGIN_BYTES;
    const char *at = line;
    scan_result_clear(result, shape->path_count);
    for (const struct shape_piece *piece = shape->pieces; piece < shape->pieces + shape->count;
         piece++) {
        if (at >= last || (((byte_load8(at) & piece->mask[0]) ^ piece->text[0]) |
                           ((byte_load8(at + 8) & piece->mask[1]) ^ piece->text[1])) != 0)
            return NULL;
        at += piece->size;
        if (!piece->then_value)
            continue;
        const char *value = at;
        at = match_value(value, last);
        if (!at)
            return NULL;
        for (unsigned paths = piece->paths; paths; paths &= paths - 1)
            result->values[__builtin_ctz(paths)] = (struct scan_value){value, (size_t)(at - value)};
    }
    return at - 1;
}
