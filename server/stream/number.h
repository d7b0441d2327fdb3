/* JSON numbers of any size and precision, as text. Nothing is rounded. */
#pragma once

#include <stddef.h>

#include "base/limits.h"

/* Writes the one text that all spellings of a number share; docs/streams.md defines it. `text` has
 * passed the scanner. Returns the size written, or 0 for a number beyond the limits. */
size_t number_canonical(const char *text, size_t size, char out[static LIMIT_KEY_BYTES]);

/* Orders two canonical texts by their values. */
int number_compare(const char *a, size_t a_size, const char *b, size_t b_size);
