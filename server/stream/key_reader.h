/* Makes keys: of a line, of a JSON value, and of the text that a user gives. It needs no stream and
 * keeps no state, so any thread may call it. key_to_text() then gives the canonical text. */
#pragma once

#include "base/error.h"
#include "stream/scan.h"

/* The key of a line of `size` bytes, without its line end; a newline must follow it before `limit`,
 * after a CR at most. Missing and null fields count as values, unless all are. The key is KEY_NONE
 * for KEY_SPEC_NONE. Fails with ERROR_INVALID. */
bool key_of_line(const struct key_spec *spec, const char *line, size_t size, const char *limit,
                 struct key *key, struct error *error);

/* The same in two steps. The first takes time in proportion to the line: it checks that the line is
 * a JSON object, if `is_json`, and leaves any problem in `scan`. Missing and null fields are errors
 * of the second, unless `allow_null`. */
bool key_scan_line(const struct key_spec *spec, bool is_json, const char *line, size_t size,
                   const char *limit, struct scan_result *scan);
bool key_of_scan(const struct key_spec *spec, const struct scan_result *scan, bool allow_null,
                 struct key *key, struct error *error);

/* The reverse of key_to_json(), for a value that has passed the scanner. */
bool key_of_json(struct scan_value value, struct key *key);

/* Turns `key`, a string that holds what a user gave, into a key of this spec. A single field may be
 * a number or a string, so it takes the `type` of the stream's keys, and stays a string if that is
 * KEY_NONE. Any spelling of a number or list will do. On failure `key` is as it was, and the result
 * says what it should have been, like "a number"; else that is NULL. */
const char *key_of_user_text(const struct key_spec *spec, enum key_type type, struct key *key);
