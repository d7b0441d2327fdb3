/* The characters of UTF-8 text. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* The length of the well-formed UTF-8 character at the start of `size` > 0 bytes, else 0. */
size_t text_character_size(const char *bytes, size_t size);

/* Whether a terminal may act on this well-formed character: up to U+001F, or U+007F to U+009F. */
bool text_is_control(const char *character);

/* Makes `text` one line of UTF-8, in place: control characters become spaces, bad bytes '?'. */
void text_make_printable(char *text);
