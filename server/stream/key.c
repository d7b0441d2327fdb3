#include "stream/key.h"

#include <endian.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

int key_compare(const struct key *a, const struct key *b)
{
    if (a->type == KEY_INTEGER)
        return (a->integer > b->integer) - (a->integer < b->integer);
    int order = memcmp(a->bytes, b->bytes, a->size < b->size ? a->size : b->size);
    return order ? order : (a->size > b->size) - (a->size < b->size);
}

/* Joins neighbours into pairs, then fours, then all eight. */
static bool read_eight_digits(uint64_t *value, const char *text)
{
    const uint64_t ones = UINT64_MAX / 255;
    uint64_t word = 0;
    memcpy(&word, text, sizeof word);
    word = le64toh(word) ^ (ones * '0');
    if ((word | (word + ones * 6)) & (ones * 0xf0))
        return false;
    word = (word * 10 + (word >> 8U)) & UINT64_C(0x00ff00ff00ff00ff);
    word = (word * 100 + (word >> 16U)) & UINT64_C(0x0000ffff0000ffff);
    *value = (word * 10000 + (word >> 32U)) & UINT32_MAX;
    return true;
}

static bool integer_from_text(int64_t *integer, const char *text, size_t size)
{
    bool negative = size > 0 && text[0] == '-';
    size_t digits = size - negative;
    if (digits == 0 || digits > 19) /* 19 digits cannot overflow 64 unsigned bits */
        return false;
    uint64_t magnitude = 0;
    size_t i = negative;
    for (uint64_t eight = 0; size - i >= 8 && read_eight_digits(&eight, text + i); i += 8)
        magnitude = magnitude * 100000000 + eight;
    for (; i < size; i++) {
        uint64_t digit = (unsigned char)text[i] - (uint64_t)'0';
        if (digit > 9)
            return false;
        magnitude = magnitude * 10 + digit;
    }
    if (magnitude > (uint64_t)INT64_MAX + negative)
        return false;
    *integer = (int64_t)(negative ? 0 - magnitude : magnitude);
    return true;
}

bool key_from_text(struct key *key, enum key_type type, const char *text, size_t size)
{
    key->type = type;
    if (type == KEY_INTEGER)
        return integer_from_text(&key->integer, text, size);
    if (size > LIMIT_KEY_BYTES)
        return false;
    key->size = size;
    memcpy(key->bytes, text, size);
    return true;
}

size_t key_to_text(const struct key *key, char text[static LIMIT_KEY_BYTES + 1])
{
    if (key->type == KEY_INTEGER)
        return (size_t)snprintf(text, LIMIT_KEY_BYTES + 1, "%" PRId64, key->integer);
    size_t size = key->type == KEY_STRING ? key->size : 0;
    memcpy(text, key->bytes, size);
    text[size] = '\0';
    return size;
}

/* cJSON would round the integer, and cut the string at a NUL. */
const char *key_to_json(const struct key *key, char json[static KEY_JSON_SIZE])
{
    if (key->type == KEY_NONE)
        return memcpy(json, "null", sizeof "null");
    if (key->type == KEY_INTEGER) {
        key_to_text(key, json);
        return json;
    }
    char *out = json;
    *out++ = '"';
    for (size_t i = 0; i < key->size; i++) {
        unsigned char byte = (unsigned char)key->bytes[i];
        if (byte < ' ') {
            out += snprintf(out, sizeof "\\u0000", "\\u%04x", byte);
            continue;
        }
        if (byte == '"' || byte == '\\')
            *out++ = '\\';
        *out++ = (char)byte;
    }
    memcpy(out, "\"", sizeof "\"");
    return json;
}
