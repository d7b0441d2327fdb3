/* The group state machine, as one table. */
#pragma once

#include "election/types.h"

/* What holds for a group at one moment; several can at once. */
enum fact {
    FACT_CANDIDATE = 1 << 0,
    FACT_LEFT = 1 << 1,         /* not a candidate, or resigned in this leadership */
    FACT_HAS_MAIN = 1 << 2,     /* and is fit to lead */
    FACT_LOST_MAIN = 1 << 3,    /* while the rows are being read again, neither holds */
    FACT_HAS_GUARD = 1 << 4,    /* with main, a fresh lease and an epoch that is new */
    FACT_LOST_GUARD = 1 << 5,   /* the session is gone, or a new server has not heard of it */
    FACT_LEASE_ENDING = 1 << 6, /* the deadline passed, whatever came afterwards */
    FACT_SERVICE_FAILED = 1 << 7,
    FACT_UNHEALTHY = 1 << 8,
    FACT_ALL_CLOSED = 1 << 9,
};

struct transition {
    enum group_state from;
    enum fact fact;
    enum group_state to;
    const char *text;   /* for the log */
    const char *reason; /* for the history, when a leadership ends; NULL if the database knows */
};

/* The transition to take, given a set of facts, or NULL to stay. */
const struct transition *transition_find(enum group_state state, unsigned facts);
