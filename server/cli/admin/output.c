#include "cli/admin/output.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/check.h"
#include "base/text.h"

#define TABLE_COLUMNS 10
#define LARGEST_EXACT 9007199254740992.0

cJSON *field_item(const cJSON *object, const char *name)
{
    cJSON *item = cJSON_GetObjectItemCaseSensitive(object, name);
    return cJSON_IsNull(item) ? NULL : item;
}

const char *field_text(const cJSON *object, const char *name, const char *otherwise)
{
    const char *text = cJSON_GetStringValue(field_item(object, name));
    return text == NULL ? otherwise : text;
}

static bool is_in_exact_range(const cJSON *item)
{
    return cJSON_IsNumber(item) && item->valuedouble >= -LARGEST_EXACT &&
           item->valuedouble <= LARGEST_EXACT;
}

int64_t field_number(const cJSON *object, const char *name)
{
    const cJSON *item = field_item(object, name);
    return is_in_exact_range(item) ? (int64_t)item->valuedouble : 0;
}

bool field_is_true(const cJSON *object, const char *name)
{
    return cJSON_IsTrue(field_item(object, name));
}

/* cJSON prints 15 digits at most, and a session id has 16. It also bounds the depth. */
static void keep_digits(cJSON *item) // NOLINT(misc-no-recursion)
{
    if (is_in_exact_range(item) && item->valuedouble >= 1e15) {
        CHECK(asprintf(&item->valuestring, "%.0f", item->valuedouble) > 0);
        item->type = cJSON_Raw;
    }
    for (cJSON *child = item->child; child != NULL; child = child->next)
        keep_digits(child);
}

void output_json(cJSON *value, const char *end)
{
    keep_digits(value);
    char *text = check_alloc(cJSON_PrintUnformatted(value));
    printf("%s%s", text, end);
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

void output_line(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *line = format_printable(format, arguments);
    va_end(arguments);
    puts(line);
    free(line);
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
    if (cJSON_IsNumber(field_item(object, name)))
        table_add(table, "%" PRId64, field_number(object, name));
    else
        table_add(table, "%s", field_text(object, name, "-"));
}

void table_add_lease(struct table *table, const cJSON *object)
{
    char lease[SETTING_VALUE_SIZE];
    duration_format(field_number(object, "lease_ms"), lease);
    int64_t left_ms = field_number(object, "lease_left_ms");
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
