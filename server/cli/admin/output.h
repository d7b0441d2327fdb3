/* Replies as tables for people and as JSON for scripts. Whatever a reply holds, only printable
 * text reaches a table or a line. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <cjson/cJSON.h>

#include "settings/setting.h"

/* A field that is missing, null or of another type gives NULL, `otherwise`, 0 or false. */
cJSON *field_item(const cJSON *object, const char *name);
const char *field_text(const cJSON *object, const char *name, const char *otherwise);
int64_t field_number(const cJSON *object, const char *name);
bool field_is_true(const cJSON *object, const char *name);

/* Prints `value` on one line, with whole numbers exact, and then `end`. */
void output_json(cJSON *value, const char *end);

void output_line(const char *format, ...) __attribute__((format(printf, 1, 2)));

struct table {
    size_t columns;
    struct text_list cells;
};

/* `heading` names the columns, with "|" between them. Cells are then added row by row. */
void table_start(struct table *table, const char *heading);
void table_add(struct table *table, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* A text, a whole number or "-", from the field. */
void table_add_field(struct table *table, const cJSON *object, const char *name);

/* "8.2s of 10s", from the fields lease_left_ms and lease_ms. */
void table_add_lease(struct table *table, const cJSON *object);

void table_print(const struct table *table);
void table_free(struct table *table);

#define JSON_FLAG(options)                                                                         \
    {                                                                                              \
        .name = "json", .kind = SETTING_SWITCH, .offset = offsetof(options, json),                 \
        .help = "print JSON, for scripts"                                                          \
    }
