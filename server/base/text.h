/* What counts as text, and as a name. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"
#include "base/text_utf8.h"

#define TEXT_BOM "\xEF\xBB\xBF" /* the byte-order mark, with which some editors start a file */

/* Removes the white space around `text`, in place, and returns `text`. */
char *text_trim(char *text);

/* Whether PostgreSQL's `text` can hold these bytes: they are UTF-8, without NUL. */
bool text_is_storable(const char *bytes, size_t size);

/* Checks for at most `max_bytes` of UTF-8 without control characters. `what` starts the message. */
bool text_check_label(const char *what, const char *text, size_t max_bytes, struct error *error);

/* Checks the name of a group, service or node: a label that is not empty and has no '/'. */
bool text_check_name(const char *what, const char *name, struct error *error);

/* Whether it is "." or "..", which clients drop from the path of a URL. */
bool text_is_dot_segment(const char *name);
#define TEXT_DOT_GROUP_REFUSAL                                                                     \
    "a new group cannot be named \".\" or \"..\", which no URL can address"
