/* What counts as text, and as a name. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

#define TEXT_BOM "\xEF\xBB\xBF" /* the byte-order mark, with which some editors start a file */

/* The length of the well-formed UTF-8 character at the start of `size` > 0 bytes, else 0. */
size_t text_character_size(const char *bytes, size_t size);

/* Makes `text` one line of UTF-8, in place: control characters become spaces, bad bytes '?'. */
void text_make_printable(char *text);

/* Removes the white space around `text`, in place, and returns `text`. */
char *text_trim(char *text);

/* Checks for at most `max_bytes` of UTF-8 without control characters. `what` starts the message. */
bool text_check_label(const char *what, const char *text, size_t max_bytes, struct error *error);

/* Checks the name of a group, service or node: a label that is not empty and has no '/'. */
bool text_check_name(const char *what, const char *name, struct error *error);
