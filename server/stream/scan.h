/* The tuple scanner: checks that a line is one JSON object (RFC 8259, in UTF-8) and finds its key,
 * in one pass and without allocating. */
#pragma once

#include "stream/key.h"
#include "stream/key_spec.h"

#define BOM "\xef\xbb\xbf"
#define BOM_SIZE (sizeof BOM - 1)

#define SCAN_DIGEST_BYTES 16

/* A JSON value as it is written in a line. */
struct scan_value {
    const char *text; /* NULL if it is missing */
    size_t size;
};

struct scan_result {
    const char *problem; /* on failure: what is wrong, and where */
    const char *problem_at;
    /* One for each path of the key. Of a repeated field, the last counts. */
    struct scan_value values[LIMIT_KEY_DEPTH];
    unsigned char digest[SCAN_DIGEST_BYTES]; /* for KEY_SPEC_LINE; see key_reader.h */
};

/* Marks the first `count` values as missing. Most keys have one, which takes no loop. */
static inline void scan_result_clear(struct scan_result *result, size_t count)
{
    result->values[0].text = NULL;
    for (size_t i = 1; i < count; i++)
        result->values[i].text = NULL;
}

/* Scans up to the first newline, which must come before `limit`. It may read up to `limit`. */
bool scan_line(const char *line, const char *limit, const struct key_spec *spec,
               struct scan_result *result);

/* The end of the JSON value at `at`, or NULL if there is none. The same holds for `limit`. */
const char *scan_value_end(const char *at, const char *limit);

/* Reads a JSON value that has passed the scanner as a plain field's key. Returns NULL, or what is
 * wrong. */
const char *scan_key(struct key *key, const char *value, size_t size);
