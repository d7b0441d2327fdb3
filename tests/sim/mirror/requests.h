/* Random requests. Most make sense in the model's present state; the rest are late, repeated, or
 * about things that are gone. */
#pragma once

#include "model/model.h"
#include "random.h"

struct requests {
    struct random random;
    int64_t wall_ms;
    int64_t number;
    int64_t server; /* named by the last reply */
    size_t fenced;  /* the place of a group, if there is one there */
    struct claim claims[MODEL_GROUPS];
};

/* May also start a new server in `model`. The request lasts until the next one. */
struct request requests_next(struct requests *requests, struct model *model);
