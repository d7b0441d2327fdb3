/* Which remote services and instances there are. Private to this module; remote.c has the rules. */
#pragma once

#include <sys/queue.h>

#include "election/service.h"
#include "supervise/remote.h"

struct remote_instance {
    struct remote_service *service;
    char *name;
    bool running; /* as it last said */
    int64_t epoch;
    int64_t asked_ms;
    struct remote_call *call; /* or NULL */
    TAILQ_ENTRY(remote_instance) link;
};

struct remote_service {
    struct remotes *remotes;
    struct group *group;
    struct service *handle;
    char *name;
    int64_t stop_timeout_ms;
    TAILQ_HEAD(, remote_instance) instances; /* empty once removed */

    int64_t epoch;                  /* 0 unless it holds the guard */
    int64_t stop_by_ms;             /* TIME_NEVER until it is told to stop */
    struct remote_instance *worker; /* the one that was told to run, or NULL */
    int64_t promised_ms;            /* when the worker's time has passed on any clock */
    TAILQ_ENTRY(remote_service) link;
};

struct remotes {
    struct runtime *runtime;
    struct warden *warden;
    int64_t lease_ms;
    TAILQ_HEAD(, remote_service) services;
    void *by_name; /* a tsearch() tree of the services that have instances */
    size_t instance_count;
    size_t worker_count;
    int64_t promised_ms; /* no earlier than that of any worker */
    struct listener listener;
    uv_timer_t timer;
};

struct remote_instance *roster_find(const struct remotes *remotes, struct group *group,
                                    const char *name, const char *instance);

/* Finds the instance or adds it, and registers its service if that is new too. */
struct remote_instance *roster_enrol(struct remotes *remotes, const struct remote_request *request,
                                     const struct service_ops *ops, struct error *error);

/* Frees the instance. With the last one its service is removed, but lasts until `removed`. */
void roster_forget(struct remote_instance *instance);

/* For `removed`. */
void roster_free_service(void *user);

void roster_free(struct remotes *remotes);
