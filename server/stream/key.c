#include "stream/key.h"

#include <endian.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "stream/number.h"

static int compare_strings(const struct key *a, const struct key *b)
{
    int order = memcmp(a->bytes, b->bytes, a->size < b->size ? a->size : b->size);
    return order ? order : (a->size > b->size) - (a->size < b->size);
}

/* Reads the item of a list at `*at`, as key_to_json() wrote it, and moves past what follows it. */
static void take_item(const char **at, struct key *item)
{
    const char *next = *at;
    item->size = 0;
    if (*next != '"') {
        item->type = *next == 'n' ? KEY_NONE : KEY_NUMBER;
        while (*next != ',' && *next != ']')
            item->bytes[item->size++] = *next++;
        *at = next + 1;
        return;
    }
    item->type = KEY_STRING;
    for (next++; *next != '"'; next++) {
        char byte = *next;
        if (byte == '\\' && (byte = *++next) == 'u') {
            byte = (char)strtol((const char[]){next[3], next[4], '\0'}, NULL, 16);
            next += 4;
        }
        item->bytes[item->size++] = byte;
    }
    *at = next + 2;
}

static int compare_items(const struct key *a, const struct key *b)
{
    static const int ranks[] = {[KEY_NONE] = 0, [KEY_NUMBER] = 1, [KEY_STRING] = 2};
    if (a->type != b->type)
        return ranks[a->type] - ranks[b->type];
    return a->type == KEY_NUMBER ? number_compare(a->bytes, a->size, b->bytes, b->size)
                                 : compare_strings(a, b);
}

static int compare_lists(const struct key *a, const struct key *b)
{
    const char *a_at = a->bytes + 1;
    const char *b_at = b->bytes + 1;
    while (a_at < a->bytes + a->size && b_at < b->bytes + b->size) {
        struct key a_item;
        struct key b_item;
        take_item(&a_at, &a_item);
        take_item(&b_at, &b_item);
        int order = compare_items(&a_item, &b_item);
        if (order != 0)
            return order;
    }
    return (a->size > b->size) - (a->size < b->size);
}

int key_compare(const struct key *a, const struct key *b)
{
    if (a->type == KEY_INTEGER)
        return (a->integer > b->integer) - (a->integer < b->integer);
    if (a->type == KEY_NUMBER)
        return number_compare(a->bytes, a->size, b->bytes, b->size);
    return a->type == KEY_LIST ? compare_lists(a, b) : compare_strings(a, b);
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

/* A journal needs this for every tuple, and snprintf() takes several times as long. */
static size_t integer_to_text(int64_t integer, char *text)
{
    char digits[sizeof "-9223372036854775808"];
    char *at = digits + sizeof digits;
    *--at = '\0';
    uint64_t magnitude = integer < 0 ? 0 - (uint64_t)integer : (uint64_t)integer;
    do
        *--at = (char)('0' + magnitude % 10);
    while ((magnitude /= 10) > 0);
    if (integer < 0)
        *--at = '-';
    return (size_t)(stpcpy(text, at) - text);
}

size_t key_to_text(const struct key *key, char text[static LIMIT_KEY_BYTES + 1])
{
    if (key->type == KEY_INTEGER)
        return integer_to_text(key->integer, text);
    size_t size = key->type == KEY_NONE ? 0 : key->size;
    memcpy(text, key->bytes, size);
    text[size] = '\0';
    return size;
}

/* cJSON would round the integer, and cut the string at a NUL. */
const char *key_to_json(const struct key *key, char json[static KEY_JSON_SIZE])
{
    if (key->type == KEY_NONE)
        return memcpy(json, "null", sizeof "null");
    if (key->type != KEY_STRING) {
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
