#include "http/json.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/check.h"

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

void json_add_keys_held(cJSON *object, const struct stream_stats *stats)
{
    char key[KEY_JSON_SIZE];
    json_add(object, "oldest_key", cJSON_CreateRaw(key_to_json(&stats->oldest_key, key)));
    json_add(object, "newest_key", cJSON_CreateRaw(key_to_json(&stats->newest_key, key)));
}

const char *json_text(const cJSON *object, const char *name)
{
    return cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(object, name));
}

int64_t json_integer(const cJSON *object, const char *name)
{
    const cJSON *item = cJSON_GetObjectItemCaseSensitive(object, name);
    return cJSON_IsNumber(item) ? (int64_t)item->valuedouble : 0;
}

char *json_to_line(cJSON *json)
{
    char *text = check_alloc(cJSON_PrintUnformatted(json));
    cJSON_Delete(json);
    char *line = NULL;
    CHECK(asprintf(&line, "%s\n", text) >= 0);
    free(text);
    return line;
}
