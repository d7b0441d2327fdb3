/* The `key` setting, parsed: which parts of a line make its key. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "base/limits.h"

enum key_spec_kind {
    KEY_SPEC_NONE,
    KEY_SPEC_PLAIN, /* seq, meta.id: a 64-bit integer or a string */
    KEY_SPEC_PATHS, /* .seq, .a."b.c",.d: any numbers or strings */
    KEY_SPEC_LINE,  /* . */
};

/* A plain value with no pointers. Path i has the names from first_name[i] up to first_name[i + 1],
 * and name j the bytes from name_start[j] up to name_start[j + 1]. */
struct key_spec {
    enum key_spec_kind kind;
    uint8_t path_count;
    uint8_t first_name[LIMIT_KEY_DEPTH + 1];
    uint8_t name_start[LIMIT_KEY_DEPTH + 1];
    char names[LIMIT_NAME_BYTES];
};

/* An empty `text` gives KEY_SPEC_NONE. Fails with ERROR_INVALID. */
bool key_spec_parse(struct key_spec *spec, const char *text, struct error *error);

/* Writes path `path` for a message, in the way that the setting would have it. Returns `text`. */
#define KEY_SPEC_PATH_SIZE (LIMIT_NAME_BYTES + 3 * LIMIT_KEY_DEPTH + 1)
const char *key_spec_path(const struct key_spec *spec, size_t path,
                          char text[static KEY_SPEC_PATH_SIZE]);
