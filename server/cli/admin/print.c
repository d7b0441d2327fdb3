#include "cli/admin/print.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/check.h"
#include "base/text.h"
#include "log/log.h"

#define TABLE_COLUMNS 10

void print_json(const cJSON *value, const char *end)
{
    char *text = json_print(check_alloc(cJSON_Duplicate(value, true)), end);
    fputs(text, stdout);
    free(text);
}

__attribute__((format(printf, 1, 0))) static char *format_printable(const char *format,
                                                                    va_list arguments)
{
    char *text = NULL;
    CHECK(vasprintf(&text, format, arguments) >= 0);
    text_make_printable(text);
    return text;
}

void print_line(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *line = format_printable(format, arguments);
    va_end(arguments);
    puts(line);
    free(line);
}

void print_note(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *line = format_printable(format, arguments);
    va_end(arguments);
    fflush(stdout);
    log_plain("pgbaton", line);
    free(line);
}

void print_waiting(const char *text)
{
    print_note("waiting: %s", text);
}

void table_start(struct table *table, const char *heading)
{
    *table = (struct table){0};
    while (*heading != '\0') {
        int size = (int)strcspn(heading, "|");
        table_add(table, "%.*s", size, heading);
        heading += size + (heading[size] == '|');
        CHECK(++table->columns <= TABLE_COLUMNS);
    }
}

void table_add(struct table *table, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    text_list_add(&table->cells, format_printable(format, arguments));
    va_end(arguments);
}

void table_add_field(struct table *table, const cJSON *object, const char *name)
{
    if (cJSON_IsNumber(json_member(object, name)))
        table_add(table, "%" PRId64, json_integer(object, name));
    else
        table_add(table, "%s", json_text(object, name, "-"));
}

void table_add_lease(struct table *table, const cJSON *object)
{
    char lease[SETTING_VALUE_SIZE];
    duration_format(json_integer(object, "lease_ms"), lease);
    int64_t left_ms = json_integer(object, "lease_left_ms");
    if (left_ms > 0)
        table_add(table, "%.1fs of %s", (double)left_ms / 1000, lease);
    else
        table_add(table, "expired");
}

static int count_characters(const char *text)
{
    int count = 0;
    for (; *text != '\0'; text++)
        count += ((unsigned char)*text & 0xC0U) != 0x80;
    return count;
}

void table_print(const struct table *table)
{
    int widths[TABLE_COLUMNS] = {0};
    for (size_t i = 0; i < table->cells.count; i++) {
        int width = count_characters(table->cells.items[i]);
        if (width > widths[i % table->columns])
            widths[i % table->columns] = width;
    }
    int gap = 0;
    for (size_t i = 0; i < table->cells.count; i++) {
        const char *cell = table->cells.items[i];
        size_t column = i % table->columns;
        bool last = column + 1 == table->columns;
        printf("%*s%s%s", last && cell[0] == '\0' ? 0 : gap, "", cell, last ? "\n" : "");
        gap = last ? 0 : widths[column] - count_characters(cell) + 2;
    }
}

void table_free(struct table *table)
{
    text_list_clear(&table->cells);
}
