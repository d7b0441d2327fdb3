/* The value that identifies a tuple. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/limits.h"

#define KEY_JSON_SIZE (6 * LIMIT_KEY_BYTES + 3)

enum key_type {
    KEY_NONE,
    KEY_INTEGER,
    KEY_STRING,
};

struct key {
    enum key_type type;
    int64_t integer;
    size_t size;
    char bytes[LIMIT_KEY_BYTES]; /* a string's value: not terminated, and it may hold NUL */
};

/* Orders two keys of one type; strings go by their UTF-8 bytes. */
int key_compare(const struct key *a, const struct key *b);

/* Reads a key as users give it: decimal digits, or a string's value without quotes. */
bool key_from_text(struct key *key, enum key_type type, const char *text, size_t size);

/* The reverse. Returns the size, since a string may hold NUL; the text is also terminated. */
size_t key_to_text(const struct key *key, char text[static LIMIT_KEY_BYTES + 1]);

/* Writes a JSON number, string or null, and returns `json`. */
const char *key_to_json(const struct key *key, char json[static KEY_JSON_SIZE]);
