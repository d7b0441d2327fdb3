/* A group's settings as JSON, and as the election takes them. */
#include <stdio.h>
#include <string.h>

#include "base/check.h"
#include "base/clock.h"
#include "settings/suggest.h"
#include "settings/table.h"

static void json_name(const struct setting *row, char name[static SETTING_TEXT_SIZE])
{
    (void)snprintf(name, SETTING_TEXT_SIZE, "%s", row->name);
    for (char *dash = strchr(name, '-'); dash != NULL; dash = strchr(dash, '-'))
        *dash = '_';
}

static const struct setting *find_field(const char *field, struct error *error)
{
    struct suggestion suggestion = {.typed = field};
    char name[SETTING_TEXT_SIZE];
    for (const struct setting *row = group_setting_table; row->name != NULL; row++) {
        json_name(row, name);
        if (strcmp(name, field) == 0 && row->not_over_http) {
            error_set(error, ERROR_INVALID, "%s can be set only by a flag, a variable or the file",
                      name);
            return NULL;
        }
        if (strcmp(name, field) == 0)
            return row;
        suggestion_offer(&suggestion, row->name);
    }
    error_set(error, ERROR_INVALID, "\"%.60s\" is not a group setting", field);
    if (suggestion.best != NULL) {
        json_name(setting_find(group_setting_table, suggestion.best), name);
        suggestion.best = name;
    }
    suggestion_append(&suggestion, "", error);
    return NULL;
}

bool group_settings_from_json(struct group_settings *settings, const cJSON *object,
                              struct error *error)
{
    if (!cJSON_IsObject(object))
        return error_set(error, ERROR_INVALID, "group settings must be a JSON object");
    struct group_settings changed = *settings;
    const cJSON *field = NULL;
    cJSON_ArrayForEach (field, object) {
        const struct setting *row = find_field(field->string, error);
        if (row == NULL)
            return false;
        if (cJSON_GetObjectItemCaseSensitive(object, field->string) != field)
            return error_set(error, ERROR_INVALID, "%s is given twice", field->string);
        if (!setting_parse_json(row, &changed, field, error))
            return error_prefix(error, "%s", field->string);
    }
    if (!stream_options_check(&changed.stream, error))
        return false;
    *settings = changed;
    return true;
}

static cJSON *field_to_json(const struct setting *row, const struct group_settings *settings)
{
    const void *field = (const char *)settings + row->offset;
    if (row->kind == SETTING_CHARS)
        return *(const char *)field == '\0' ? cJSON_CreateNull() : cJSON_CreateString(field);
    if (row->kind == SETTING_CHOICE)
        return cJSON_CreateString(row->choices[*(const int *)field]);
    int64_t number = *(const int64_t *)field;
    if (row->kind == SETTING_INTEGER)
        return cJSON_CreateNumber((double)number);
    if (row->kind == SETTING_SIGNAL)
        return cJSON_CreateString(sigabbrev_np((int)number));
    char text[SETTING_VALUE_SIZE];
    (row->kind == SETTING_SIZE ? size_format : duration_format)(number, text);
    return cJSON_CreateString(row->may_be_off && number == 0 ? "off" : text);
}

cJSON *group_settings_to_json(const struct group_settings *settings)
{
    struct group_settings effective = *settings;
    effective.stream = stream_options_in_effect(&settings->stream);
    effective.feed_timeout_ms = group_settings_feed_timeout_ms(settings);
    effective.rebalance_after_ms = time_max(settings->rebalance_after_ms, 0);
    cJSON *object = check_alloc(cJSON_CreateObject());
    for (const struct setting *row = group_setting_table; row->name != NULL; row++) {
        char name[SETTING_TEXT_SIZE];
        json_name(row, name);
        if (!row->not_over_http)
            CHECK(cJSON_AddItemToObject(object, name, field_to_json(row, &effective)));
    }
    return object;
}

int64_t group_settings_feed_timeout_ms(const struct group_settings *settings)
{
    if (settings->stream.journal_ms > 0)
        return 0;
    return settings->feed_timeout_ms < 0 ? settings->stream.period_ms / 2
                                         : settings->feed_timeout_ms;
}

struct group_options group_settings_options(const struct group_settings *settings,
                                            char json[static GROUP_SETTINGS_JSON_SIZE])
{
    cJSON *object = group_settings_to_json(settings);
    cJSON_DeleteItemFromObjectCaseSensitive(object, "priority");
    CHECK(cJSON_PrintPreallocated(object, json, GROUP_SETTINGS_JSON_SIZE, false));
    cJSON_Delete(object);
    return (struct group_options){
        .priority = (int32_t)settings->priority,
        /* With a journal, how a candidate is fed says nothing about what it can put out. */
        .period_ms = settings->stream.journal_ms > 0 ? 0 : settings->stream.period_ms,
        .feed_timeout_ms = group_settings_feed_timeout_ms(settings),
        .rebalance_after_ms = time_max(settings->rebalance_after_ms, 0),
        .settings = json,
    };
}

bool group_settings_apply(const struct group_settings *settings, struct group *group,
                          struct error *error)
{
    char json[GROUP_SETTINGS_JSON_SIZE];
    struct group_options options = group_settings_options(settings, json);
    return group_configure(group, &options, error);
}
