/* Replies as tables for people and as JSON for scripts. Whatever a reply holds, only printable
 * text reaches a table or a line. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "settings/setting.h"
#include "json/json.h"

/* Prints `value` on one line, with whole numbers exact, and then `end`. */
void print_json(const cJSON *value, const char *end);

void print_line(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* One line on stderr. */
void print_note(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* An admin's `on_progress`. */
void print_waiting(const char *text);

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
