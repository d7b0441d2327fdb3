/* What a follower knows of the last tuple that it delivered: enough for a leader to go on after
 * it, or to see that it cannot. All zero means that there is nothing to go on from. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "stream/fingerprint.h"
#include "stream/key.h"
#include "stream/types.h"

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
void resume_point_write_rest(const struct resume_point *point, int64_t now_ms, FILE *query);

/* The place at which a consumer asks to start. Fails with ERROR_INVALID. */
bool resume_point_from_request(struct resume_point *point, const struct cursor_request *request,
                               struct error *error);

/* The reverse. The request then points into `point` and `after`. */
void resume_point_to_request(const struct resume_point *point, struct cursor_request *request,
                             char after[static LIMIT_KEY_BYTES + 1]);
