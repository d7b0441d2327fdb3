/* The syntax of a schedule. cron_time.c finds its times. */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/check.h"
#include "base/limits.h"
#include "base/text.h"
#include "settings/cron.h"
#include "settings/setting.h"

#define BLANKS " \t\r\n"

static const struct field_syntax {
    const char *name;
    int min;
    int max;
    const char *words; /* three letters for each value, from `min` on */
} syntaxes[CRON_FIELDS] = {
    {"minute", 0, 59, ""},
    {"hour", 0, 23, ""},
    {"day of the month", 1, 31, ""},
    {"month", 1, 12, "janfebmaraprmayjunjulaugsepoctnovdec"},
    {"day of the week", 0, 7, "sunmontuewedthufrisat"},
};

static const char *const nicknames[][2] = {
    {"@yearly", "0 0 1 1 *"}, {"@annually", "0 0 1 1 *"}, {"@monthly", "0 0 1 * *"},
    {"@weekly", "0 0 * * 0"}, {"@daily", "0 0 * * *"},    {"@midnight", "0 0 * * *"},
    {"@hourly", "0 * * * *"},
};

/* Reads a number or one of `words` at `*at`, and moves past it. -1 if there is neither. */
static int read_value(const char **at, const char *words, int first)
{
    for (const char *word = words; *word != '\0'; word += 3, first++) {
        if (strncasecmp(*at, word, 3) == 0) {
            *at += 3;
            return first;
        }
    }
    int value = isdigit((unsigned char)**at) ? 0 : -1;
    for (; isdigit((unsigned char)**at) && value < 1000; (*at)++)
        value = 10 * value + (**at - '0');
    return value;
}

static bool skip(const char **at, char character)
{
    bool found = **at == character;
    *at += found;
    return found;
}

/* One item of a list: a value, or a range or a star with an optional step. */
static bool read_item(const char **at, const struct field_syntax *syntax, uint64_t *values)
{
    int from = syntax->min;
    int to = syntax->max;
    bool is_range = true;
    if (!skip(at, '*')) {
        from = read_value(at, syntax->words, syntax->min);
        is_range = skip(at, '-');
        to = is_range ? read_value(at, syntax->words, syntax->min) : from;
    }
    if (syntax == &syntaxes[CRON_WEEKDAY] && from > 0 && to == 0)
        to = 7; /* as in fri-sun */
    int step = is_range && skip(at, '/') ? read_value(at, "", 0) : 1;
    if (from < syntax->min || from > to || to > syntax->max || step < 1 || step > syntax->max + 1)
        return false;
    for (int value = from; value <= to; value += step)
        *values |= UINT64_C(1) << (unsigned)value;
    return true;
}

static bool parse_field(const char *text, enum cron_field field, struct cron *cron,
                        struct error *error)
{
    const struct field_syntax *syntax = &syntaxes[field];
    const char *at = text;
    bool good = read_item(&at, syntax, &cron->values[field]);
    while (good && skip(&at, ','))
        good = read_item(&at, syntax, &cron->values[field]);
    cron->starred[field] = text[0] == '*';
    if (good && *at == '\0')
        return true;
    return error_set(
        error, ERROR_INVALID,
        "the %s is \"%.40s\"; expected values from %d to %d, such as *, 1, 1,3, 1-5 or */2",
        syntax->name, text, syntax->min, syntax->max);
}

/* Every date falls on every day of the week in some year, so only the date can be impossible. */
static bool is_ever_due(const struct cron *cron)
{
    static const unsigned lengths[] = {0, 31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    for (unsigned month = 1; month < COUNT_OF(lengths); month++)
        if ((cron->values[CRON_MONTH] >> month & 1U) != 0 &&
            (cron->values[CRON_DAY] & ((UINT64_C(2) << lengths[month]) - 1)) != 0)
            return true;
    return !cron->starred[CRON_DAY] && !cron->starred[CRON_WEEKDAY];
}

static bool parse_fields(char *text, struct cron *cron, struct error *error)
{
    char *fields[CRON_FIELDS];
    char *rest = NULL;
    size_t count = 0;
    for (char *word = strtok_r(text, BLANKS, &rest); word; word = strtok_r(NULL, BLANKS, &rest))
        if (count++ < CRON_FIELDS)
            fields[count - 1] = word;
    if (count != CRON_FIELDS)
        return error_set(error, ERROR_INVALID,
                         "expected five fields in quotes (minute, hour, day of the month, month, "
                         "day of the week), not %zu; or @daily, or @every 30s",
                         count);
    for (enum cron_field field = 0; field < CRON_FIELDS; field++)
        if (!parse_field(fields[field], field, cron, error))
            return false;
    cron->values[CRON_WEEKDAY] |= cron->values[CRON_WEEKDAY] >> 7U;
    return is_ever_due(cron) ||
           error_set(error, ERROR_INVALID, "it is never due: none of its months has such a day");
}

static bool parse_every(const char *text, struct cron *cron, struct error *error)
{
    int64_t every_ms = 0;
    if (!duration_parse(text + strspn(text, BLANKS), &every_ms, error))
        return error_prefix(error, "@every");
    if (every_ms == 0 || every_ms % 1000 != 0 || every_ms > LIMIT_EVERY_MAX_MS)
        return error_set(error, ERROR_INVALID, "@every takes whole seconds, from 1s to 366d");
    cron->every_s = every_ms / 1000;
    return true;
}

bool cron_parse(const char *text, struct cron *cron, struct error *error)
{
    *cron = (struct cron){0};
    char copy[LIMIT_SCHEDULE_BYTES + 1];
    if ((size_t)snprintf(copy, sizeof copy, "%s", text) >= sizeof copy)
        return error_set(error, ERROR_INVALID, "it is longer than %d bytes", LIMIT_SCHEDULE_BYTES);
    text_trim(copy);
    if (strncasecmp(copy, "@every", strlen("@every")) == 0)
        return parse_every(copy + strlen("@every"), cron, error);
    if (strcasecmp(copy, "@reboot") == 0)
        return error_set(error, ERROR_INVALID, "@reboot names no time that nodes could agree on");
    for (size_t i = 0; i < COUNT_OF(nicknames); i++)
        if (strcasecmp(copy, nicknames[i][0]) == 0)
            (void)snprintf(copy, sizeof copy, "%s", nicknames[i][1]);
    return parse_fields(copy, cron, error);
}
