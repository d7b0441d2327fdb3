/* LeaderStatus: what a node knows of a group, as the API and `switch --control` give it. */
#pragma once

#include <stdbool.h>

#include <cjson/cJSON.h>

#include "election/elector.h"
#include "election/group.h"

cJSON *status_to_json(const struct elector *elector, const struct group_status *status);

/* The same as one line with its newline, for free(). */
char *status_to_line(const struct elector *elector, const struct group_status *status);

/* Whether two statuses of one group read the same. It does not look at their strings. */
bool status_equal(const struct group_status *a, const struct group_status *b);
