/* Which characters a database can hold, if its encoding is not UTF-8. `encoding` is PostgreSQL's
 * name for it. Whatever passes here, the server still has the last word. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

#define ENCODING_NAME_SIZE 24

/* Fails with ERROR_INVALID at the first character that would not come back as it was stored. */
bool encoding_check(const char *encoding, const char *text, struct error *error);

/* Replaces each such character by '?', in place. For texts that only people read. */
void encoding_fit(const char *encoding, char *text);
