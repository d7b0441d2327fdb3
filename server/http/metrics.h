/* What /metrics reports. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "election/group.h"
#include "json/json.h"

struct http;

enum metric_scope {
    METRIC_NODE,
    METRIC_WITNESS, /* each of its witnesses; the value is 1 */
    METRIC_GROUP,   /* each group that the node knows of */
    METRIC_STREAM,  /* each group that it has a stream for */
    METRIC_HEALTH,  /* each group that has this probe */
    METRIC_LEAD_IF,
    METRIC_SCHEDULE, /* each group that it runs on a schedule */
    METRIC_JOURNAL,  /* each of those that has a journal */
    METRIC_STORED,   /* each journal of the path, as the database has it */
    METRIC_CONSUMER, /* each named consumer of those */
};

struct metric {
    const char *name; /* after "pgbaton_"; a counter's ends in "_total" */
    enum metric_scope scope;
    size_t offset; /* private */
    const char *help;
};

/* Ends with a row whose name is NULL. */
extern const struct metric metrics[];

/* Reads `metric`, for `group` unless it is the node's. False if that group does not have it. */
bool metric_read(const struct metric *metric, const struct http *http, const struct group *group,
                 double *value);

/* Reads a METRIC_STORED or METRIC_CONSUMER from what the database says of a journal or consumer. */
double metric_read_stored(const struct metric *metric, const cJSON *description);
