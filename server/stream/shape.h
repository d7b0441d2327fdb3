/* A short cut past the scanner. Most lines of a feed differ from the one before only in their
 * strings, numbers and words. Such a line is valid if those are, and has its key in the same
 * fields.
 */
#pragma once

#include "stream/scan.h"

#define SHAPE_PIECES 64

/* The text between the values of one line, in pieces of up to 16 bytes. */
struct shape {
    struct shape_piece {
        uint64_t text[2];
        uint64_t mask[2];
        uint8_t size;
        bool then_value;
        uint16_t paths; /* those of the key that end at this value, one bit each */
    } pieces[SHAPE_PIECES];
    size_t count; /* 0 matches nothing */
    size_t path_count;
};

/* From a line that has passed the scanner, and what that found in it for the `path_count` paths of
 * the key. None of those values may be an object or an array. */
void shape_learn(struct shape *shape, const char *line, const struct scan_result *scan,
                 size_t path_count);

/* Returns the line's newline and sets the values in `result`, as scan_line() would. NULL says
 * nothing about the line: it is also the answer to escapes, exponents, text beyond ASCII, and a
 * line that ends close to `limit`. */
const char *shape_match(const struct shape *shape, const char *line, const char *limit,
                        struct scan_result *result);
