#include "stream/shape.h"

#include <endian.h>
#include <string.h>

#define PIECE_BYTES 16
/* The most that is read between two checks against the limit. */
#define MARGIN_BYTES (PIECE_BYTES + 16)
#define EACH_BYTE(value) (UINT64_MAX / 255 * (value))

/* The last piece that it adds, or NULL if there are too many. */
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

void shape_learn(struct shape *shape, const char *line, const char *key)
{
    static const char between_tokens[] = "{}[],: \t\r";
    shape->count = 0;
    const char *at = skip_any(line, between_tokens);
    while (*at != '\n') {
        const char *end = skip_token(at);
        if (*skip_any(end, " \t\r") != ':') {
            struct shape_piece *piece = add_pieces(shape, line, at);
            if (!piece)
                return;
            piece->then_value = true;
            piece->is_key = at == key;
            line = end;
        }
        at = skip_any(end, between_tokens);
    }
    (void)add_pieces(shape, line, at + 1);
}

static inline uint64_t load(const char *at)
{
    uint64_t word = 0;
    memcpy(&word, at, sizeof word);
    return word;
}

/* These two set the top bit of the first such byte. A carry may set it in later ones too. */
static inline uint64_t not_plain(uint64_t word)
{
    return word | (word - EACH_BYTE(' ')) | ((word ^ EACH_BYTE('"')) - EACH_BYTE(1)) |
           ((word ^ EACH_BYTE('\\')) - EACH_BYTE(1));
}

static inline uint64_t not_digit(uint64_t word)
{
    return word | ((word ^ EACH_BYTE('0')) + EACH_BYTE(128 - 10));
}

/* The first byte that `stops` marks, or else a place at or after `last`. */
static inline const char *skip_to(const char *at, const char *last, uint64_t (*stops)(uint64_t))
{
    do {
        uint64_t found = stops(le64toh(load(at))) & EACH_BYTE(128);
        if (found)
            return at + (unsigned)__builtin_ctzll(found) / 8;
        at += sizeof found;
    } while (at < last);
    return at;
}

static inline const char *match_number(const char *at, const char *last)
{
    at += *at == '-';
    const char *end = skip_to(at, last, not_digit);
    if (end == at || (*at == '0' && end > at + 1) || end >= last)
        return NULL;
    if (*end != '.')
        return end;
    at = end + 1;
    end = skip_to(at, last, not_digit);
    return end > at ? end : NULL;
}

static inline const char *match_value(const char *at, const char *last)
{
    if (*at == '"') {
        at = skip_to(at + 1, last, not_plain);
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
    result->key = NULL;
    for (const struct shape_piece *piece = shape->pieces; piece < shape->pieces + shape->count;
         piece++) {
        if (at >= last || (((load(at) & piece->mask[0]) ^ piece->text[0]) |
                           ((load(at + 8) & piece->mask[1]) ^ piece->text[1])) != 0)
            return NULL;
        at += piece->size;
        if (!piece->then_value)
            continue;
        const char *value = at;
        at = match_value(value, last);
        if (!at)
            return NULL;
        if (piece->is_key) {
            result->key = value;
            result->key_size = (size_t)(at - value);
        }
    }
    return at - 1;
}
