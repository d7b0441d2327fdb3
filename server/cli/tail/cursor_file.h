/* The file of `tail --cursor`: a resume point as one JSON object. docs/streams.md has the format.
 */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "follow/resume_point.h"

/* Leaves `point` alone if the file is missing or empty. Fails too if it could not be written. */
bool cursor_file_load(const char *path, const char *group, struct resume_point *point,
                      struct error *error);

bool cursor_file_save(const char *path, const char *group, const struct resume_point *point,
                      struct error *error);
