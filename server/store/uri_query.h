/* The parameters of a URI, as the drivers for Node, Java, Go and Python spell them. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "base/error.h"

#define URI_ENCODE_HINT                                                                            \
    "in a user name or password, write @ as %40, / as %2F, ? as %3F and % as %25"

/* Writes "?" and the parameters as libpq spells them, and cuts `query` up on the way. One that is
 * not known is an error, since it may ask for security. Sets `*pooled` if one announces a pooler.
 */
bool uri_query_translate(char *query, bool is_jdbc, FILE *out, bool *pooled, struct error *error);
