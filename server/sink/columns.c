#include "sink/columns.h"

#include <stdlib.h>
#include <string.h>

#include "base/check.h"
#include "stream/scan.h"
#include "json/json.h"

#define BIGINT_BYTES_MAX 18   /* that always fit a bigint */
#define NUMERIC_BYTES_MAX 100 /* far from where jsonb refuses a number */
#define CELLS_MAX 1048576     /* tuples times fields */

/* A field has the one form that all its values have, or else FORM_JSON. */
enum form {
    FORM_NULL, /* fits any */
    FORM_BIGINT,
    FORM_NUMERIC, /* a number without an exponent; fits a bigint too */
    FORM_BOOLEAN,
    FORM_TEXT, /* a string without an escape */
    FORM_JSON, /* for the server to parse */
};

static const struct {
    const char *name;
    enum binary_type type;
} forms[] = {
    [FORM_NULL] = {"text", BINARY_TEXT},          [FORM_BIGINT] = {"bigint", BINARY_BIGINT},
    [FORM_NUMERIC] = {"numeric", BINARY_NUMERIC}, [FORM_BOOLEAN] = {"boolean", BINARY_BOOLEAN},
    [FORM_TEXT] = {"text", BINARY_TEXT},          [FORM_JSON] = {"json", BINARY_TEXT},
};

struct field {
    struct scan_value name; /* without its quotes */
    enum form form;
    size_t present; /* in so many tuples */
    size_t end;     /* the last of them, plus 1 */
    size_t value_bytes;
    struct scan_value *values; /* one for each tuple; without text if it is null or absent */
};

struct splitter {
    const char *limit;
    size_t tuples;
    size_t count;
    struct field fields[LIMIT_SINK_COLUMNS];
};

static enum form form_of_number(struct scan_value value)
{
    bool is_whole = true;
    for (size_t i = 0; i < value.size; i++) {
        if (value.text[i] == 'e' || value.text[i] == 'E')
            return FORM_JSON;
        is_whole &= value.text[i] != '.';
    }
    if (is_whole && value.size <= BIGINT_BYTES_MAX)
        return FORM_BIGINT;
    return value.size <= NUMERIC_BYTES_MAX ? FORM_NUMERIC : FORM_JSON;
}

static enum form form_of(struct scan_value value)
{
    switch (*value.text) {
    case '"':
        return memchr(value.text, '\\', value.size) ? FORM_JSON : FORM_TEXT;
    case '{':
    case '[':
        return FORM_JSON;
    case 't':
    case 'f':
        return FORM_BOOLEAN;
    case 'n':
        return FORM_NULL;
    default:
        return form_of_number(value);
    }
}

static enum form common_form(enum form a, enum form b)
{
    enum form low = a < b ? a : b;
    enum form high = a < b ? b : a;
    return low == high || low == FORM_NULL || high == FORM_NUMERIC ? high : FORM_JSON;
}

/* The search starts at `guess`, since most tuples have their fields in one order. */
static struct field *find_or_add_field(struct splitter *splitter, struct scan_value name,
                                       size_t guess)
{
    for (size_t tried = 0, i = guess; tried < splitter->count; tried++, i++) {
        struct field *field = &splitter->fields[i < splitter->count ? i : i - splitter->count];
        if (field->name.size == name.size && memcmp(field->name.text, name.text, name.size) == 0)
            return field;
    }
    if (splitter->count == LIMIT_SINK_COLUMNS ||
        (splitter->count + 1) * splitter->tuples > CELLS_MAX || name.size > LIMIT_NAME_BYTES ||
        memchr(name.text, '\\', name.size))
        return NULL;
    struct field *field = &splitter->fields[splitter->count++];
    *field = (struct field){.name = name, .values = calloc(splitter->tuples, sizeof name)};
    return field->values ? field : NULL;
}

static bool add_value(struct field *field, size_t tuple, struct scan_value value)
{
    if (field->end > tuple)
        return false;
    field->end = tuple + 1;
    field->present++;
    enum form form = form_of(value);
    field->form = common_form(field->form, form);
    if (form != FORM_NULL) {
        field->values[tuple] = value;
        field->value_bytes += value.size;
    }
    return true;
}

/* Moves past any space, and past `wanted` if it stands there. */
static bool take_byte(const char **at, char wanted)
{
    while (**at == ' ' || **at == '\t' || **at == '\r')
        ++*at;
    bool found = **at == wanted;
    *at += found;
    return found;
}

static bool take_value(const char **at, const char *limit, struct scan_value *value)
{
    (void)take_byte(at, ' ');
    const char *end = scan_value_end(*at, limit);
    if (!end)
        return false;
    *value = (struct scan_value){*at, (size_t)(end - *at)};
    *at = end;
    return true;
}

static struct scan_value unquoted(struct scan_value string)
{
    return (struct scan_value){string.text + 1, string.size - 2};
}

static bool take_tuple(struct splitter *splitter, const char **at, size_t tuple)
{
    if (!take_byte(at, '{'))
        return false;
    size_t guess = 0;
    do {
        struct scan_value name;
        struct scan_value value;
        if (!take_value(at, splitter->limit, &name) || *name.text != '"' || !take_byte(at, ':') ||
            !take_value(at, splitter->limit, &value))
            return false;
        struct field *field = find_or_add_field(splitter, unquoted(name), guess);
        if (!field || !add_value(field, tuple, value))
            return false;
        guess = (size_t)(field - splitter->fields) + 1;
    } while (take_byte(at, ','));
    return take_byte(at, '}') && take_byte(at, '\n');
}

static bool make_array(struct binary_array *array, const struct field *field, size_t tuples)
{
    if (!binary_array_init(array, forms[field->form].type, tuples, field->value_bytes))
        return false;
    for (size_t i = 0; i < tuples; i++) {
        struct scan_value value = field->values[i];
        if (!value.text) {
            binary_array_add_null(array);
        } else if (field->form == FORM_BIGINT) {
            binary_array_add_bigint(array, strtoll(value.text, NULL, 10));
        } else if (field->form == FORM_NUMERIC) {
            binary_array_add_numeric(array, value.text, value.size);
        } else if (field->form == FORM_BOOLEAN) {
            binary_array_add_boolean(array, *value.text == 't');
        } else {
            value = field->form == FORM_TEXT ? unquoted(value) : value;
            binary_array_add_text(array, value.text, value.size);
        }
    }
    return true;
}

static cJSON *describe(const struct field *field, size_t tuples)
{
    cJSON *json = json_object();
    char *name = check_alloc(strndup(field->name.text, field->name.size));
    json_add_text(json, "name", name);
    json_add_text(json, "form", forms[field->form].name);
    json_add(json, "partial", cJSON_CreateBool(field->present < tuples));
    free(name);
    return json;
}

bool columns_split(struct columns *columns, const char *text)
{
    struct splitter splitter = {.limit = text};
    for (const char *newline = NULL;
         splitter.tuples < LIMIT_SINK_COLUMN_TUPLES && (newline = strchr(splitter.limit, '\n'));
         splitter.tuples++)
        splitter.limit = newline + 1;

    bool good = splitter.tuples > 0;
    for (size_t tuple = 0; good && tuple < splitter.tuples; tuple++)
        good = take_tuple(&splitter, &text, tuple);

    *columns = (struct columns){
        .tuples = splitter.tuples,
        .count = splitter.count,
        .fields = check_alloc(cJSON_CreateArray()),
    };
    for (size_t i = 0; i < splitter.count; i++) {
        const struct field *field = &splitter.fields[i];
        good = good && make_array(&columns->arrays[i], field, splitter.tuples);
        cJSON_AddItemToArray(columns->fields, describe(field, splitter.tuples));
        free(field->values);
    }
    if (!good)
        columns_clear(columns);
    return good;
}

void columns_clear(struct columns *columns)
{
    for (size_t i = 0; i < columns->count; i++)
        free(columns->arrays[i].bytes);
    cJSON_Delete(columns->fields);
    *columns = (struct columns){0};
}
