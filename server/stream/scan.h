/* The tuple scanner: checks that a line is one JSON object (RFC 8259, in UTF-8) and finds its key,
 * in one pass and without allocating. */
#pragma once

#include "base/error.h"
#include "stream/key.h"

#define BOM "\xef\xbb\xbf"
#define BOM_SIZE (sizeof BOM - 1)

/* The `key` setting, cut at its dots. */
struct scan_path {
    const char *text;
    size_t count;
    uint16_t starts[LIMIT_KEY_DEPTH + 1]; /* field i ends one byte before starts[i + 1] */
};

struct scan_result {
    const char *key; /* the key's value as written, or NULL. Of a repeated field, the last counts */
    size_t key_size;
    const char *problem; /* on failure: what is wrong, and where */
    const char *problem_at;
};

/* Scans up to the first newline, which must come before `limit`. It may read up to `limit`. */
bool scan_line(const char *line, const char *limit, const struct scan_path *path,
               struct scan_result *result);

/* `text` must outlive `path`. An empty one finds no key. */
bool scan_path_parse(struct scan_path *path, const char *text, struct error *error);

/* Reads a JSON value that has passed the scanner as a key. Returns NULL, or what is wrong. */
const char *scan_key(struct key *key, const char *value, size_t size);
