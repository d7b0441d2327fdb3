#include "stream/escape.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define UNIT_SIZE (sizeof "\\u0000" - 1)
#define TEXT_OF(number) #number
#define TOO_LONG(limit) "is longer than " TEXT_OF(limit) " bytes"

static const char letters[] = "\"\\/bfnrt";
static const char meanings[] = "\"\\/\b\f\n\r\t";

size_t escape_size(const char *at)
{
    if (at[1] != 'u')
        return at[1] && strchr(letters, at[1]) ? 2 : 0;
    for (size_t i = 2; i < UNIT_SIZE; i++)
        if (!isxdigit((unsigned char)at[i]))
            return 0;
    return UNIT_SIZE;
}

static uint32_t read_unit(const char *at)
{
    const char digits[] = {at[2], at[3], at[4], at[5], '\0'};
    return (uint32_t)strtoul(digits, NULL, 16);
}

/* Reads one \u escape, or a surrogate pair. Returns the bytes read, or 0 for half a pair. */
static size_t read_code_point(const char *at, const char *end, uint32_t *point)
{
    *point = read_unit(at);
    if (*point < 0xd800 || *point > 0xdfff)
        return UNIT_SIZE;
    at += UNIT_SIZE;
    if (*point > 0xdbff || at == end || at[0] != '\\' || at[1] != 'u')
        return 0;
    uint32_t low = read_unit(at);
    *point = 0x10000 + ((*point - 0xd800) << 10U) + (low - 0xdc00);
    return low >= 0xdc00 && low <= 0xdfff ? 2 * UNIT_SIZE : 0;
}

/* The C library's conversions would depend on the locale. */
static size_t write_utf8(uint32_t point, char out[static 4])
{
    static const uint32_t leads[] = {0, 0, 0xc0, 0xe0, 0xf0};
    size_t size = 1U + (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
    for (size_t i = size - 1; i > 0; i--, point >>= 6U)
        out[i] = (char)(0x80U | (point & 0x3fU));
    out[0] = (char)(leads[size] | point);
    return size;
}

const char *escape_decode(struct key *key, const char *text, size_t size)
{
    key->type = KEY_STRING;
    key->size = 0;
    for (const char *end = text + size; text < end;) {
        char character[4];
        const char *piece = character;
        size_t piece_size = 1;
        if (*text != '\\') {
            const char *escape = memchr(text, '\\', (size_t)(end - text));
            piece = text;
            text = escape ? escape : end;
            piece_size = (size_t)(text - piece);
        } else if (text[1] != 'u') {
            piece = &meanings[strchr(letters, text[1]) - letters];
            text += 2;
        } else {
            uint32_t point = 0;
            size_t read = read_code_point(text, end, &point);
            if (!read)
                return "holds half of a surrogate pair";
            piece_size = write_utf8(point, character);
            text += read;
        }
        if (piece_size > LIMIT_KEY_BYTES - key->size)
            return TOO_LONG(LIMIT_KEY_BYTES);
        memcpy(key->bytes + key->size, piece, piece_size);
        key->size += piece_size;
    }
    return NULL;
}
