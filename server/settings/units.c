/* Numbers with units, as people type them. */
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "settings/setting.h"

#define DIGITS "0123456789"

/* Below 2^53, so that a double holds every amount exactly. */
#define LARGEST_AMOUNT 1e15

struct unit {
    const char *name;
    int64_t factor;
};

/* Those that are printed come first, largest first, down to a factor of 1. */
static const struct unit duration_units[] = {
    {"h", 3600000}, {"m", 60000},   {"s", 1000},     {"ms", 1}, {"", 1000},
    {"sec", 1000},  {"min", 60000}, {"d", 86400000}, {NULL, 0},
};

static const struct unit size_units[] = {
    {"TiB", 1LL << 40},    {"GiB", 1 << 30}, {"GB", 1000000000},
    {"MiB", 1 << 20},      {"MB", 1000000},  {"KiB", 1 << 10},
    {"kB", 1000},          {"B", 1},         {"", 1},
    {"Gi", 1 << 30},       {"Mi", 1 << 20},  {"Ki", 1 << 10},
    {"TB", 1000000000000}, {NULL, 0},
};

static const char *skip_spaces(const char *text)
{
    return text + strspn(text, " \t\r\n");
}

/* The amount in the smallest unit, or -1. */
static double read_amount(const char *text, const struct unit *units)
{
    text = skip_spaces(text);
    size_t length = strspn(text, DIGITS ".");
    char *end = NULL;
    double number = strtod(text, &end);
    if (length == 0 || end != text + length)
        return -1;
    const char *name = skip_spaces(end);
    for (const struct unit *unit = units; unit->name != NULL; unit++) {
        size_t size = strlen(unit->name);
        if (strncasecmp(name, unit->name, size) == 0 && *skip_spaces(name + size) == '\0')
            return number * (double)unit->factor;
    }
    return -1;
}

static bool parse_amount(const char *text, const struct unit *units, const char *expected,
                         int64_t *result, struct error *error)
{
    double amount = read_amount(text, units);
    if (amount < 0)
        return error_set(error, ERROR_INVALID, "\"%.60s\" is not %s", text, expected);
    if (amount > LARGEST_AMOUNT)
        return error_set(error, ERROR_INVALID, "\"%.60s\" is too large", text);
    /* 0 often means "off", so nothing else may round to it. */
    *result = amount > 0 && amount < 1 ? 1 : llround(amount);
    return true;
}

static void format_amount(int64_t amount, const struct unit *unit,
                          char text[static SETTING_VALUE_SIZE])
{
    while (amount % unit->factor != 0)
        unit++;
    (void)snprintf(text, SETTING_VALUE_SIZE, "%" PRId64 "%s", amount / unit->factor, unit->name);
}

bool duration_parse(const char *text, int64_t *ms, struct error *error)
{
    return parse_amount(text, duration_units, "a duration such as 500ms, 10s or 2m", ms, error);
}

void duration_format(int64_t ms, char text[static SETTING_VALUE_SIZE])
{
    format_amount(ms, ms == 0 ? &(struct unit){"s", 1} : duration_units, text);
}

bool size_parse(const char *text, int64_t *bytes, struct error *error)
{
    return parse_amount(text, size_units, "a size such as 64MiB, 64MB or 65536", bytes, error);
}

void size_format(int64_t bytes, char text[static SETTING_VALUE_SIZE])
{
    format_amount(bytes, bytes == 0 ? &(struct unit){"B", 1} : size_units, text);
}

bool integer_parse(const char *text, int64_t *number, struct error *error)
{
    char *end = NULL;
    errno = 0;
    long long value = strtoll(text, &end, 10);
    if (end == text || *skip_spaces(end) != '\0')
        return error_set(error, ERROR_INVALID, "\"%.60s\" is not a whole number", text);
    if (errno == ERANGE)
        return error_set(error, ERROR_INVALID, "\"%.60s\" is too large", text);
    *number = value;
    return true;
}
