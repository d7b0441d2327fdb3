/* The file of `tail --cursor`: one JSON object that names the last tuple printed, such as
 * {"group":"orders","key":41}. Other fields are ignored, so that later versions may add some. */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "stream/key.h"

/* Leaves `key` alone if the file is missing or empty. Fails too if it could not be replaced. */
bool bookmark_load(const char *path, const char *group, struct key *key, struct error *error);

/* Replaces the file atomically and durably. */
bool bookmark_save(const char *path, const char *group, const struct key *key, struct error *error);
