/* Decides whether a line is a new tuple, a duplicate or bad, and stores the new ones. */
#pragma once

#include "stream/state.h"

/* A plain field is found again in its line. Any other key would take a scan, so it is copied. */
static inline bool admit_copies_keys(const struct stream *stream)
{
    return stream->key_spec.kind == KEY_SPEC_PATHS || stream->key_spec.kind == KEY_SPEC_LINE;
}

/* Checks the line's syntax and finds its key. The bytes up to `limit` must be readable. */
bool admit_scan(const struct stream *stream, const struct tuple *tuple, const char *limit,
                struct scan_result *scan, struct error *error);

/* Puts a failed scan into words. Always returns false. */
bool admit_explain(const struct tuple *tuple, const struct scan_result *scan, struct error *error);

/* Checks the key of a line that has been scanned, and stores the line or counts a duplicate. */
enum producer_result admit_line(struct producer *producer, const struct tuple *tuple,
                                const struct scan_result *scan, struct error *error);
