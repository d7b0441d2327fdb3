/* One elector with one group, a clock that the test moves, and a database that the test plays. */
#pragma once

#include "election/elector.h"
#include "election/protocol.h"
#include "election/service.h"

#define LEASE_MS 1000
#define RIDE_OUT_MS 10000
#define RIVAL INT64_C(9000000000000000) /* above every id that an elector makes */

struct rig {
    struct elector *elector;
    struct group *group;
    int64_t now_ms;
    const struct call *call; /* under way */

    /* What the next reply says. */
    int64_t server;
    int64_t version;
    int64_t quiet_ms;
    int64_t session;            /* ours; 0 once the database has dropped it */
    struct reply_session rival; /* absent while its id is 0 */
    struct reply_group row;     /* sent when `version` is ahead of the call */
    bool withhold_row;          /* as if it were on a later page */

    /* What the calls have said. */
    int calls[CALL_CLOSE_SESSION + 1];
    struct call last[CALL_CLOSE_SESSION + 1];
    enum standing standing;
    int64_t freed;
    char reason[32];
    int yields;
};

struct worker {
    struct service *service;
    bool closes_at_once;
    int starts;
    int stops;
    bool removed;
    int64_t epoch;
};

/* For cmocka: the rig has a session and has made no claim. */
int rig_set_up(void **state);
int rig_set_up_for_own_groups(void **state); /* without `observe_all`, as in the library */
int rig_set_up_to_ride(void **state);        /* the rival is offered as a witness */
int rig_tear_down(void **state);
#define RIG_TEST(test) cmocka_unit_test_setup_teardown(test, rig_set_up, rig_tear_down)

/* Steps, and takes the next call if there is one. */
bool rig_send(struct rig *rig);
void rig_reply(struct rig *rig);

/* Lets time pass, with every call answered at once, or with none sent. */
void rig_run(struct rig *rig, int64_t duration_ms);
void rig_stall(struct rig *rig, int64_t duration_ms);

/* Changes the group's rows and tells the elector. */
void rig_set_row(struct rig *rig, int64_t main, int64_t guard, int64_t epoch);
void rig_grant(struct rig *rig, int64_t epoch);

void rig_add_worker(struct rig *rig, struct worker *worker, const char *name);
enum group_state rig_state(const struct rig *rig);
bool rig_leads(const struct rig *rig);
