/* The escapes of JSON strings. */
#pragma once

#include "stream/key.h"

/* The length of the escape whose backslash is at `at`, or 0 if it is none. Stops at a newline. */
size_t escape_size(const char *at);

/* Makes a string key of the checked text between two quotes. Returns NULL, or what is wrong. */
const char *escape_decode(struct key *key, const char *text, size_t size);
