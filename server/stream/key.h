/* The value that identifies a tuple. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/limits.h"

#define KEY_JSON_SIZE (6 * LIMIT_KEY_BYTES + 3)

enum key_type {
    KEY_NONE,
    KEY_INTEGER, /* of 64 bits, from a plain field */
    KEY_STRING,  /* also the digest of a whole line */
    KEY_NUMBER,  /* any JSON number, from a path */
    KEY_LIST,    /* the values of several paths */
};

struct key {
    enum key_type type;
    int64_t integer;
    size_t size;
    /* A string's value, which may hold NUL, or the canonical JSON of a number or list. Equal keys
     * have equal bytes. They are not terminated. */
    char bytes[LIMIT_KEY_BYTES];
};

/* Orders two keys of one type; strings go by their UTF-8 bytes, numbers by value, and lists item by
 * item, with null before numbers before strings. */
int key_compare(const struct key *a, const struct key *b);

/* Reads a key as users give it: decimal digits, or a string's value without quotes. The text of a
 * number or list must be canonical; key_reader.h reads any other. */
bool key_from_text(struct key *key, enum key_type type, const char *text, size_t size);

/* The reverse, and the canonical text. Returns the size, since a string may hold NUL; the text is
 * also terminated. */
size_t key_to_text(const struct key *key, char text[static LIMIT_KEY_BYTES + 1]);

/* Writes a JSON number, string, array or null, and returns `json`. */
const char *key_to_json(const struct key *key, char json[static KEY_JSON_SIZE]);
