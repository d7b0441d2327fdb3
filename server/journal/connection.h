/* The database connection that all journals of a node share. It is not the election's, so that no
 * batch delays a beat, and it is opened for the first call. Calls take turns, and one that fails is
 * made again until it succeeds. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>

#include <uv.h>

#include "base/error.h"
#include "store/config.h"
#include "json/json.h"

struct journal_connection;

struct journal_query {
    const char *function;
    cJSON *request;       /* has "path" and "group" already */
    const char *texts[3]; /* further arguments, up to a NULL */
};

/* Its owner fills in the first five fields, and zeroes the rest. */
struct journal_call {
    struct journal_connection *connection;
    const char *group;
    /* Runs when the call's turn has come, at each attempt. False if there is nothing to ask. */
    bool (*prepare)(void *user, struct journal_query *query);
    /* The call has committed. `text` is what follows the reply's first line. */
    void (*done)(void *user, const cJSON *reply, const char *text);
    void *user;

    TAILQ_ENTRY(journal_call) link;
    bool queued;
    int64_t due_ms;
    int64_t pause_ms; /* after the last attempt, or 0 if that succeeded */
};

/* The texts of `config`, which the caller has checked, must outlive the connection. */
struct journal_connection *journal_connection_new(uv_loop_t *loop, struct store_config config,
                                                  int64_t lease_ms);

/* All calls must have been cancelled. The loop must run once more. */
void journal_connection_free(struct journal_connection *connection);

uv_loop_t *journal_connection_loop(const struct journal_connection *connection);
int64_t journal_connection_lease_ms(const struct journal_connection *connection);

/* Has the call made at `due_ms`, unless it is due earlier already or is pausing after a failure.
 * It does nothing to a call that is under way, so `done` must see whether another is needed. */
void journal_call_schedule(struct journal_call *call, int64_t due_ms);

/* No callback runs after this. A call that is under way may still commit. */
void journal_call_cancel(struct journal_call *call);

/* What keeps the call from succeeding, in words. */
const char *journal_call_obstacle(const struct journal_call *call);
