/* Schedules as cron spells them, and the times that they name. Times are seconds of Unix time. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

#define CRON_NEVER INT64_MAX

enum cron_field {
    CRON_MINUTE,
    CRON_HOUR,
    CRON_DAY,
    CRON_MONTH,
    CRON_WEEKDAY,
    CRON_FIELDS,
};

struct cron {
    int64_t every_s;              /* of "@every"; if it is 0, the rest applies */
    uint64_t values[CRON_FIELDS]; /* one bit for each; Sunday is 0 */
    bool starred[CRON_FIELDS];    /* the field starts with '*' */
};

/* Five fields, "@daily" and the like, or "@every DURATION". It refuses one that is never due. */
bool cron_parse(const char *text, struct cron *cron, struct error *error);

/* Checks that TZ names a zone, since the C library would take any other name for UTC. */
bool cron_check_zone(struct error *error);

/* The first time after `after_s`, in the local zone; or CRON_NEVER.
 *
 * As in Vixie cron, a schedule whose minute and hour are not starred names each time of day once:
 * at its first occurrence if clocks go back, and at the end of the gap if they skip it. */
int64_t cron_next(const struct cron *cron, int64_t after_s);

/* The last time after `after_s` and not after `until_s`; or CRON_NEVER. */
int64_t cron_latest(const struct cron *cron, int64_t after_s, int64_t until_s);
