/* Bearer tokens. No error from here holds one. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

/* Checks that `token` fits into an Authorization header. */
bool token_check(const char *token, struct error *error);

/* The token in `file`, without the white space around it. The caller frees it. */
char *token_read(const char *file, struct error *error);
