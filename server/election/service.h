/* Singleton services: the one model behind child processes, HTTP clients, C callbacks and the
 * stream's output. A group's guard is freed when the last of its services has closed.
 *
 * Callbacks run only inside elector_step(), in the order of registration. They may call any
 * function of service.h and group.h. */
#pragma once

#include "election/group.h"

struct service;

struct service_ops {
    const char *kind; /* for status: "process", "http", "callback" */

    /* A passive service (the stream) is not listed, and does not make the node a candidate. */
    bool passive;

    /* Begin the work of `epoch`. From here on the service holds the guard. */
    void (*start)(void *user, int64_t epoch);

    /* End the work, then call service_closed(), here or later. The work must have ended by
     * group_kill_at_ms(), which moves on for as long as the lease is renewed. */
    void (*stop)(void *user);

    /* Optional. After service_remove(), once closed: the handle is gone, and `user` can go. */
    void (*removed)(void *user);
};

enum service_state {
    SERVICE_WAITING,
    SERVICE_RUNNING,
    SERVICE_STOPPING,
};

struct service_status {
    const char *name;
    const char *kind;
    enum service_state state;
};

/* Registers a service; `ops` must outlive it. It starts with the next step if the node leads, else
 * with its next leadership. A group's first service makes the node a candidate. Fails on a bad
 * name, a name in use (ERROR_CONFLICT) and past LIMIT_SERVICES. */
struct service *service_add(struct group *group, const char *name, const struct service_ops *ops,
                            void *user, struct error *error);

/* Stops the service if it runs, then forgets it; its name is free at once. When the last one goes,
 * a node that never called group_join() leaves the group. */
void service_remove(struct service *service);

/* The work has ended, after `stop`. */
void service_closed(struct service *service);

/* The work has ended by itself, or could not start. The node closes the group's other services,
 * yields, and is not ready for a back-off. `detail` goes into the history. After `stop` this is
 * the same as service_closed(). */
void service_failed(struct service *service, const char *detail);

/* Walks the services that are not passive: start with `previous` NULL, end at NULL. */
struct service *service_next(const struct group *group, const struct service *previous);
struct service_status service_status(const struct service *service);
const char *service_state_name(enum service_state state);

/* For this folder only. services_step() starts and stops them as the group's state asks. */
void services_step(struct group *group, int64_t now_ms);
void services_free(struct group *group);
