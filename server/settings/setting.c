#include "settings/setting.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/check.h"
#include "base/text.h"

static void format_bound(const struct setting *row, int64_t bound,
                         char text[static SETTING_VALUE_SIZE])
{
    if (row->kind == SETTING_DURATION)
        duration_format(bound, text);
    else if (row->kind == SETTING_SIZE)
        size_format(bound, text);
    else
        (void)snprintf(text, SETTING_VALUE_SIZE, "%" PRId64, bound);
}

static bool is_word(const char *text, const char *word)
{
    text += strspn(text, " \t");
    size_t size = strlen(word);
    return strncasecmp(text, word, size) == 0 && text[size + strspn(text + size, " \t\r\n")] == 0;
}

static bool parse_number(const struct setting *row, const char *text, int64_t *number,
                         struct error *error)
{
    if (row->may_be_off && is_word(text, "off")) {
        *number = 0;
        return true;
    }
    bool parsed = row->kind == SETTING_DURATION ? duration_parse(text, number, error)
                  : row->kind == SETTING_SIZE   ? size_parse(text, number, error)
                                                : integer_parse(text, number, error);
    if (!parsed)
        return false;
    bool low = *number < row->min && !(row->may_be_off && *number == 0);
    if (!low && (row->max == 0 || *number <= row->max))
        return true;
    char bound[SETTING_VALUE_SIZE];
    format_bound(row, low ? row->min : row->max, bound);
    return error_set(error, ERROR_INVALID, "must be at %s %s, not %.60s", low ? "least" : "most",
                     bound, text);
}

static int find_word(const char *const *words, const char *text)
{
    for (int i = 0; words[i] != NULL; i++)
        if (is_word(text, words[i]))
            return i;
    return -1;
}

static bool parse_choice(const struct setting *row, const char *text, int *field,
                         struct error *error)
{
    int index = find_word(row->choices, text);
    if (index < 0) {
        char choices[SETTING_TEXT_SIZE];
        setting_placeholder(row, choices);
        return error_set(error, ERROR_INVALID, "\"%.60s\" is not one of %s", text, choices);
    }
    *field = index;
    return true;
}

static bool parse_switch(const char *text, bool *field, struct error *error)
{
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on", "0", "1", NULL};
    int index = find_word(words, text);
    if (index < 0)
        return error_set(error, ERROR_INVALID, "\"%.60s\" is neither true nor false", text);
    *field = index % 2 == 1;
    return true;
}

static bool parse_text(const struct setting *row, const char *text, void *field,
                       struct error *error)
{
    bool unset = text[0] == '\0' && row->kind != SETTING_LIST && row->fallback == NULL;
    if (text[0] == '\0' && row->min > 0)
        return error_set(error, ERROR_INVALID, "must not be empty");
    if (!unset && row->check != NULL && !row->check(text, error))
        return false;
    if (row->kind == SETTING_CHARS) {
        if (!text_check_label("the value", text, (size_t)row->max, error))
            return false;
        memcpy(field, text, strlen(text) + 1);
    } else if (row->kind == SETTING_LIST) {
        text_list_add(field, check_alloc(strdup(text)));
    } else {
        char **pointer = field;
        free(*pointer);
        *pointer = unset ? NULL : check_alloc(strdup(text));
    }
    return true;
}

bool setting_parse(const struct setting *row, void *base, const char *text, struct error *error)
{
    void *field = (char *)base + row->offset;
    switch (row->kind) {
    case SETTING_TEXT:
    case SETTING_CHARS:
    case SETTING_LIST:
        return parse_text(row, text, field, error);
    case SETTING_SWITCH:
        return parse_switch(text, field, error);
    case SETTING_CHOICE:
        return parse_choice(row, text, field, error);
    case SETTING_SIGNAL:
        return signal_parse(text, field, error);
    case SETTING_INTEGER:
    case SETTING_DURATION:
    case SETTING_SIZE:
        break;
    }
    return parse_number(row, text, field, error);
}

const struct setting *setting_find(const struct setting *table, const char *name)
{
    for (const struct setting *row = table; row != NULL && row->name != NULL; row++)
        if (strcmp(row->name, name) == 0)
            return row;
    return NULL;
}

void setting_variable(const struct setting *row, char name[static SETTING_TEXT_SIZE])
{
    (void)snprintf(name, SETTING_TEXT_SIZE, "PGBATON_%s", row->name);
    for (char *at = name; *at != '\0'; at++)
        *at = (char)(*at == '-' ? '_' : toupper((unsigned char)*at));
}

void setting_placeholder(const struct setting *row, char text[static SETTING_TEXT_SIZE])
{
    static const char *const by_kind[] = {
        [SETTING_TEXT] = "TEXT", [SETTING_CHARS] = "TEXT", [SETTING_LIST] = "TEXT",
        [SETTING_SWITCH] = "",   [SETTING_INTEGER] = "N",  [SETTING_DURATION] = "DURATION",
        [SETTING_SIZE] = "SIZE", [SETTING_CHOICE] = "",    [SETTING_SIGNAL] = "SIGNAL",
    };
    (void)snprintf(text, SETTING_TEXT_SIZE, "%s",
                   row->placeholder != NULL ? row->placeholder : by_kind[row->kind]);
    for (size_t i = 0; row->placeholder == NULL && row->choices != NULL && row->choices[i]; i++) {
        size_t used = strlen(text);
        (void)snprintf(text + used, SETTING_TEXT_SIZE - used, "%s%s", i > 0 ? "|" : "",
                       row->choices[i]);
    }
}

void setting_fill_defaults(const struct setting *table, void *base)
{
    for (const struct setting *row = table; row != NULL && row->name != NULL; row++)
        CHECK(row->fallback == NULL || setting_parse(row, base, row->fallback, NULL));
}

void *array_grow(void *items, size_t count, size_t item_size)
{
    if ((count & (count - 1)) != 0)
        return items;
    return check_alloc(reallocarray(items, count == 0 ? 1 : 2 * count, item_size));
}

void text_list_add(struct text_list *list, char *text)
{
    list->items = array_grow((void *)list->items, list->count, sizeof(char *));
    list->items[list->count++] = text;
}

void text_list_clear(struct text_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i]);
    free((void *)list->items);
    *list = (struct text_list){0};
}

void setting_free_fields(const struct setting *table, void *base)
{
    for (const struct setting *row = table; row != NULL && row->name != NULL; row++) {
        void *field = (char *)base + row->offset;
        if (row->kind == SETTING_TEXT)
            free(*(char **)field);
        else if (row->kind == SETTING_LIST)
            text_list_clear(field);
    }
}

bool setting_parse_json(const struct setting *row, void *base, const cJSON *field,
                        struct error *error)
{
    bool takes_number = row->kind != SETTING_CHARS && row->kind != SETTING_CHOICE;
    if (cJSON_IsString(field))
        return setting_parse(row, base, field->valuestring, error);
    if (cJSON_IsNumber(field) && takes_number) {
        char number[SETTING_TEXT_SIZE];
        (void)snprintf(number, sizeof number, "%.15g", field->valuedouble);
        return setting_parse(row, base, number, error);
    }
    if (cJSON_IsNull(field) && row->kind == SETTING_CHARS)
        return setting_parse(row, base, "", error);
    return error_set(error, ERROR_INVALID, "must be a string%s",
                     takes_number ? " or a number" : "");
}
