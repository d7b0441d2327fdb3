/* The times that a schedule names. Inside this file times are whole minutes: a `moment` counts them
 * from the Unix epoch, and a `reading` is what a local clock shows, counted in the same way. */
#include <ctype.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "settings/cron.h"

#define HOUR INT64_C(60)
#define DAY (24 * HOUR)
/* The 29th of February can take 40 years to fall on a given day of the week again. */
#define HORIZON (DAY * 366 * 41)

static bool has(const struct cron *cron, enum cron_field field, int value)
{
    return (cron->values[field] >> (unsigned)value & 1U) != 0;
}

static bool has_date(const struct cron *cron, const struct tm *date)
{
    bool day = has(cron, CRON_DAY, date->tm_mday);
    bool weekday = has(cron, CRON_WEEKDAY, date->tm_wday);
    bool needs_both = cron->starred[CRON_DAY] || cron->starred[CRON_WEEKDAY];
    return has(cron, CRON_MONTH, date->tm_mon + 1) &&
           (needs_both ? day && weekday : day || weekday);
}

static int64_t first_reading_from(const struct cron *cron, int64_t from)
{
    for (int64_t reading = from; reading < from + HORIZON;) {
        struct tm fields;
        if (!gmtime_r(&(time_t){reading * 60}, &fields))
            break;
        if (!has_date(cron, &fields))
            reading += DAY - fields.tm_hour * HOUR - fields.tm_min;
        else if (!has(cron, CRON_HOUR, fields.tm_hour))
            reading += HOUR - fields.tm_min;
        else if (!has(cron, CRON_MINUTE, fields.tm_min))
            reading++;
        else
            return reading;
    }
    return CRON_NEVER;
}

static int64_t offset_at(int64_t moment)
{
    struct tm fields;
    return localtime_r(&(time_t){moment * 60}, &fields) ? fields.tm_gmtoff / 60 : 0;
}

/* The first moment after `from`, up to `to`, with another offset; or CRON_NEVER. It takes a zone to
 * change its offset at most once a day. */
static int64_t find_change(int64_t from, int64_t to)
{
    int64_t offset = offset_at(from);
    for (int64_t same = from; same < to; same += DAY) {
        int64_t other = same + DAY < to ? same + DAY : to;
        if (offset_at(other) == offset)
            continue;
        while (other - same > 1) {
            int64_t middle = same + (other - same) / 2;
            *(offset_at(middle) == offset ? &same : &other) = middle;
        }
        return other;
    }
    return CRON_NEVER;
}

/* The first reading that the clocks have neither shown nor skipped before `moment`. */
static int64_t first_new_reading(int64_t moment)
{
    int64_t reading = moment + offset_at(moment);
    int64_t change = find_change(moment - DAY, moment);
    if (change == CRON_NEVER)
        return reading;
    int64_t reached = change + offset_at(change - 1);
    return change == moment || reached > reading ? reached : reading;
}

int64_t cron_next(const struct cron *cron, int64_t after_s)
{
    if (cron->every_s != 0)
        return (after_s / cron->every_s + 1) * cron->every_s;
    bool once_a_reading = !cron->starred[CRON_MINUTE] && !cron->starred[CRON_HOUR];
    int64_t first = after_s / 60 + 1;
    /* Each round looks at one stretch with the same offset. */
    for (int64_t moment = first; moment < first + HORIZON;) {
        int64_t offset = offset_at(moment);
        int64_t reading =
            first_reading_from(cron, once_a_reading ? first_new_reading(moment) : moment + offset);
        if (reading == CRON_NEVER)
            break;
        int64_t due = reading - offset > moment ? reading - offset : moment;
        moment = find_change(moment, due);
        if (moment == CRON_NEVER)
            return due * 60;
    }
    return CRON_NEVER;
}

int64_t cron_latest(const struct cron *cron, int64_t after_s, int64_t until_s)
{
    int64_t latest_s = cron_next(cron, after_s);
    if (latest_s > until_s)
        return CRON_NEVER;
    /* A binary search, as millions of times may have passed. None lies after `bound_s`. */
    for (int64_t bound_s = until_s; cron_next(cron, latest_s) <= bound_s;) {
        int64_t middle_s = latest_s + (bound_s - latest_s) / 2;
        int64_t next_s = cron_next(cron, middle_s);
        if (next_s <= bound_s)
            latest_s = next_s;
        else
            bound_s = middle_s;
    }
    return latest_s;
}

static bool is_zone_file(const char *name)
{
    const char *folder = getenv("TZDIR");
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/%s",
                   name[0] == '/'                ? ""
                   : folder && folder[0] != '\0' ? folder
                                                 : "/usr/share/zoneinfo",
                   name);
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    char magic[4];
    bool is_zone = fread(magic, sizeof magic, 1, file) == 1 && memcmp(magic, "TZif", 4) == 0;
    (void)fclose(file);
    return is_zone;
}

/* A rule in the form of POSIX starts with a name and an offset, as "CET-1" and "<+03>-3" do. */
static bool is_zone_rule(const char *text)
{
    const char *at = text;
    if (*at == '<' && strchr(at, '>'))
        at = strchr(at, '>') + 1;
    while (isalpha((unsigned char)*at))
        at++;
    return at - text >= 3 && isdigit((unsigned char)at[*at == '+' || *at == '-']);
}

bool cron_check_zone(struct error *error)
{
    const char *zone = getenv("TZ");
    tzset();
    zone = zone && zone[0] == ':' ? zone + 1 : zone;
    if (!zone || zone[0] == '\0' || strcmp(zone, "UTC") == 0 || is_zone_rule(zone) ||
        is_zone_file(zone))
        return true;
    return error_set(error, ERROR_INVALID,
                     "TZ is \"%.100s\", which is no time zone here; check its spelling, and that "
                     "tzdata is installed",
                     zone);
}
