/* Reading and building the program's own small JSON documents with cJSON. Tuples never go through
 * here, because cJSON changes numbers and strings that it reprints. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include <cjson/cJSON.h>

/* `object` may be NULL. A member that is missing, null or of another type gives NULL, `otherwise`,
 * 0 or false. So does a number too large for a double to hold exactly. */
cJSON *json_member(const cJSON *object, const char *name);
const char *json_text(const cJSON *object, const char *name, const char *otherwise);
int64_t json_integer(const cJSON *object, const char *name);
int64_t json_to_integer(const cJSON *item, int64_t otherwise);
bool json_is_true(const cJSON *object, const char *name);

/* The rest abort when memory runs out, so the code of libpgbaton does not call them. */

cJSON *json_object(void);

/* Takes over `item`, and returns it. */
cJSON *json_add(cJSON *object, const char *name, cJSON *item);

/* Null for NULL. */
void json_add_text(cJSON *object, const char *name, const char *text);

/* Printed exactly, which cJSON's own numbers are not. json_integer() cannot read it back. */
void json_add_integer(cJSON *object, const char *name, int64_t number);

/* Null for 0. */
void json_add_epoch(cJSON *object, const char *name, int64_t epoch);

/* `json` on one line, with all the digits of its integers, followed by `end`. It takes over `json`;
 * the caller frees the text. */
char *json_print(cJSON *json, const char *end);
