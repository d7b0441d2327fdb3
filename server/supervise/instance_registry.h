/* Which HTTP services and instances there are. Private to http_service.c, which has the rules. */
#pragma once

#include <sys/queue.h>

#include "election/service.h"
#include "supervise/instance_call.h"
#include "supervise/warden.h"

struct service_instance {
    struct http_service *service;
    char *name;
    bool running; /* as it last said */
    int64_t epoch;
    pid_t pid;
    int64_t asked_ms;
    struct instance_call *call; /* or NULL */
    TAILQ_ENTRY(service_instance) link;
};

struct http_service {
    struct http_services *all;
    struct group *group;
    struct service *handle;
    char *name;
    int64_t stop_timeout_ms;
    TAILQ_HEAD(, service_instance) instances; /* empty once removed */

    int64_t epoch;                   /* 0 unless it holds the guard */
    int64_t stop_by_ms;              /* TIME_NEVER until it is told to stop */
    struct service_instance *worker; /* the one that was told to run, or NULL */
    int64_t promised_ms;             /* when the worker's time has passed on any clock */
    TAILQ_ENTRY(http_service) link;
};

struct http_services {
    struct runtime *runtime;
    struct warden *warden;
    int64_t lease_ms;
    TAILQ_HEAD(, http_service) services;
    void *by_name; /* a tsearch() tree of the services that have instances */
    size_t instance_count;
    size_t worker_count;
    int64_t promised_ms; /* no earlier than that of any worker */
    struct listener listener;
    uv_timer_t timer;
};

struct service_instance *instance_registry_find(const struct http_services *all,
                                                struct group *group, const char *name,
                                                const char *instance);

/* Finds the instance or adds it, and registers its service if that is new too. */
struct service_instance *instance_registry_add(struct http_services *all,
                                               const struct instance_request *request,
                                               const struct service_ops *ops, struct error *error);

/* Frees the instance. With the last one its service is removed, but is freed later. */
void instance_registry_remove(struct service_instance *instance);

/* The `removed` callback of an HTTP service. */
void instance_registry_free_service(void *user);

void instance_registry_free(struct http_services *all);
