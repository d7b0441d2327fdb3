/* The database's side of `run --once`: has this key been recorded, and recording it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include <uv.h>

#include "base/error.h"
#include "runtime/runtime.h"

enum once_question {
    ONCE_NOTHING,
    ONCE_CHECK,
    ONCE_RECORD,
};

/* The caller zeroes it, fills in the first part, and keeps it in place until runtime_free(). */
struct once {
    struct runtime *runtime;
    const char *group;
    const char *key;
    /* `error` is NULL, or says why there will be no answer. */
    void (*on_answer)(void *user, enum once_question question, bool recorded,
                      const struct error *error);
    void *user;

    enum once_question question;
    int64_t epoch;
    int64_t until_ms;
    bool under_way;
    bool outdated; /* the query under way was sent for an earlier question */
    uv_timer_t retry;
    struct listener listener;
};

void once_start(struct once *once);

/* Replaces the open question; ONCE_NOTHING only drops it. The answer comes from a query sent after
 * this call, tried again while the database is away, until `until_ms`. */
void once_ask(struct once *once, enum once_question question, int64_t epoch, int64_t until_ms);
