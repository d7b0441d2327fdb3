#include "json/json.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/check.h"

#define LARGEST_EXACT 9007199254740992.0

cJSON *json_member(const cJSON *object, const char *name)
{
    cJSON *item = cJSON_GetObjectItemCaseSensitive(object, name);
    return cJSON_IsNull(item) ? NULL : item;
}

const char *json_text(const cJSON *object, const char *name, const char *otherwise)
{
    const char *text = cJSON_GetStringValue(json_member(object, name));
    return text ? text : otherwise;
}

static bool is_exact(const cJSON *item)
{
    return cJSON_IsNumber(item) && item->valuedouble >= -LARGEST_EXACT &&
           item->valuedouble <= LARGEST_EXACT;
}

int64_t json_to_integer(const cJSON *item, int64_t otherwise)
{
    return is_exact(item) ? (int64_t)item->valuedouble : otherwise;
}

int64_t json_integer(const cJSON *object, const char *name)
{
    return json_to_integer(json_member(object, name), 0);
}

bool json_is_true(const cJSON *object, const char *name)
{
    return cJSON_IsTrue(json_member(object, name));
}

cJSON *json_object(void)
{
    return check_alloc(cJSON_CreateObject());
}

cJSON *json_add(cJSON *object, const char *name, cJSON *item)
{
    CHECK(cJSON_AddItemToObject(object, name, item));
    return item;
}

void json_add_text(cJSON *object, const char *name, const char *text)
{
    json_add(object, name, text ? cJSON_CreateString(text) : cJSON_CreateNull());
}

void json_add_integer(cJSON *object, const char *name, int64_t number)
{
    char digits[sizeof "-9223372036854775808"];
    snprintf(digits, sizeof digits, "%" PRId64, number);
    json_add(object, name, cJSON_CreateRaw(digits));
}

void json_add_epoch(cJSON *object, const char *name, int64_t epoch)
{
    if (epoch == 0)
        json_add(object, name, cJSON_CreateNull());
    else
        json_add_integer(object, name, epoch);
}

/* cJSON prints at most 15 digits, and a session id has 16. Its parser bounds the depth. */
static void keep_digits(cJSON *item)
{
    if (is_exact(item) && item->valuedouble >= 1e15) {
        CHECK(asprintf(&item->valuestring, "%.0f", item->valuedouble) > 0);
        item->type = cJSON_Raw;
    }
    for (cJSON *child = item->child; child; child = child->next)
        keep_digits(child);
}

char *json_print(cJSON *json, const char *end)
{
    keep_digits(json);
    char *text = check_alloc(cJSON_PrintUnformatted(json));
    cJSON_Delete(json);
    char *line = NULL;
    CHECK(asprintf(&line, "%s%s", text, end) >= 0);
    free(text);
    return line;
}
