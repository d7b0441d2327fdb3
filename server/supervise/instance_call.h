/* What an instance of an HTTP service asks, and what it is told. */
#pragma once

#include <sys/types.h>

#include "election/group.h"

struct instance_request {
    struct group *group;
    const char *name;
    const char *instance;
    bool running;
    pid_t pid;               /* the process in which all of the work runs, or 0 */
    int64_t epoch;           /* 0 for null */
    int64_t stop_timeout_ms; /* the group's */
};

struct instance_answer {
    bool run;
    int64_t epoch;    /* 0 (null) unless the instance may run, or is still closing */
    int64_t valid_ms; /* counted from when the client sent the request */
};

/* One request. The caller owns it, and keeps it in place until it is answered or cancelled. */
struct instance_call {
    /* Runs once, perhaps inside http_services_put(). It must not call http_services_*(). */
    void (*on_answer)(void *user, const struct instance_answer *answer);
    void *user;
    struct service_instance *waiting; /* private; start with NULL */
};
