/* Building replies with cJSON. They are small, so a failed allocation aborts. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include <cjson/cJSON.h>

#include "stream/stream.h"

cJSON *json_object(void);

/* Takes over `item`, and returns it. */
cJSON *json_add(cJSON *object, const char *name, cJSON *item);

/* Null for NULL. */
void json_add_text(cJSON *object, const char *name, const char *text);

/* Exact, which cJSON's own numbers are not. */
void json_add_integer(cJSON *object, const char *name, int64_t number);

/* Null for 0. */
void json_add_epoch(cJSON *object, const char *name, int64_t epoch);

/* Adds "oldest_key" and "newest_key". */
void json_add_keys_held(cJSON *object, const struct stream_stats *stats);

/* NULL and 0 for a member that is missing or of another type. */
const char *json_text(const cJSON *object, const char *name);
int64_t json_integer(const cJSON *object, const char *name);

/* Takes over `json`, and returns it as one line with its newline, for free(). */
char *json_to_line(cJSON *json);
