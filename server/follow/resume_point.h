/* What a follower knows of the last tuple that it delivered: enough for a leader to go on after
 * it, or to see that it cannot. All zero means that there is nothing to go on from. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "stream/fingerprint.h"
#include "stream/key.h"
#include "stream/options.h"

struct resume_point {
    struct key key; /* KEY_NONE without one */

    /* These show that a leader's tuple with that key is the same tuple. Each may be empty. */
    char digest[FINGERPRINT_LINE_SIZE];
    char order[FINGERPRINT_ORDER_SIZE];
    int64_t seen_ms; /* with `digest`: when its feed was known to be current, or TIME_NEVER */

    /* Without a key: the leadership last read from (or 0), and the next position in its output. */
    int64_t epoch;
    int64_t position; /* -1 if the node is too old to tell */
};

bool resume_point_is_set(const struct resume_point *point);

/* These write the parameters that ask a leader to go on from `point`, each with an '&' before it:
 * `after`, which every node knows, and the others. */
void resume_point_write_key(const struct resume_point *point, FILE *query);
void resume_point_write_rest(const struct resume_point *point, enum stream_key_order key_order,
                             int64_t now_ms, FILE *query);
