/* Small files that a user wrote. */
#pragma once

#include "base/error.h"

/* The text of `file`, which may be a pipe, without a BOM. The caller frees it. Fails with
 * ERROR_INVALID, also past LIMIT_CONFIG_BYTES. */
char *text_file_read(const char *file, struct error *error);
