/* What every caller of a node's HTTP API has to know, whichever way it makes the call. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

/* The four parts joined, with `name` percent-encoded. The caller frees it. */
char *node_api_url(const char *base, const char *before, const char *name, const char *after);

/* The header that carries `token`, which it takes over. The caller frees it. NULL for NULL. */
char *node_api_authorization(char *token);

/* Describes a reply that is no success by its problem `detail`, and returns false: ERROR_REFUSED
 * for 401 and 403, ERROR_NOT_FOUND, ERROR_CONFLICT for 409 and 410, else ERROR_UNAVAILABLE. */
bool node_api_reply_error(long status, const char *body, struct error *error);

/* The value in `line`, a line of a reply's head, if its header is `name`; else NULL. The value is
 * not terminated, and `*size` changes from the line's to the value's. */
const char *node_api_header(const char *line, size_t *size, const char *name);
