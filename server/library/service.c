#include "election/service.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/limits.h"
#include "library/library.h"

struct pgbaton_service {
    pgbaton_node *node;
    struct group *group;
    struct service *handle;
    pgbaton_start_fn *start;
    pgbaton_stop_fn *stop;
    void *user;
    _Atomic int64_t until_ms;
    LIST_ENTRY(pgbaton_service) link;

    /* Under the node's lock. */
    bool working; /* started, and has not said that its work has ended */
    char detail[LIMIT_DETAIL_BYTES];
    TAILQ_ENTRY(pgbaton_service) ended_link;
};

static void start(void *user, int64_t epoch)
{
    pgbaton_service *service = user;
    service->until_ms = group_kill_at_ms(service->group);
    (void)pthread_mutex_lock(&service->node->lock);
    service->working = true;
    (void)pthread_mutex_unlock(&service->node->lock);
    service->start(service, epoch, service->user);
}

static void stop(void *user)
{
    pgbaton_service *service = user;
    (void)pthread_mutex_lock(&service->node->lock);
    bool working = service->working;
    (void)pthread_mutex_unlock(&service->node->lock);
    if (working)
        service->stop(service, service->user);
}

static void removed(void *user)
{
    pgbaton_service *service = user;
    LIST_REMOVE(service, link);
    free(service);
}

pgbaton_result pgbaton_service_add(pgbaton_node *node, const char *group, const char *name,
                                   pgbaton_start_fn *on_start, pgbaton_stop_fn *on_stop, void *user,
                                   pgbaton_service **service)
{
    static const struct service_ops ops = {
        .kind = "callback", .start = start, .stop = stop, .removed = removed};
    if (!name || !on_start || !on_stop) {
        error_set(&node->error, ERROR_INVALID, "a service needs a name, a start and a stop");
        return library_failure(node);
    }
    struct group *joined = library_group(node, group);
    if (!joined)
        return library_failure(node);
    pgbaton_service *added = malloc(sizeof *added);
    if (!added) {
        error_memory(&node->error);
        return library_failure(node);
    }
    *added = (pgbaton_service){
        .node = node, .group = joined, .start = on_start, .stop = on_stop, .user = user};
    added->handle = service_add(joined, name, &ops, added, &node->error);
    if (!added->handle) {
        free(added);
        return library_failure(node);
    }
    LIST_INSERT_HEAD(&node->services, added, link);
    if (service)
        *service = added;
    return PGBATON_OK;
}

void pgbaton_service_remove(pgbaton_service *service)
{
    service_remove(service->handle);
}

/* Once the lock is released, the node's thread may free both the service and the node. */
void pgbaton_service_failed(pgbaton_service *service, const char *detail)
{
    pgbaton_node *node = service->node;
    (void)pthread_mutex_lock(&node->lock);
    if (service->working) {
        service->working = false;
        service->until_ms = 0;
        (void)snprintf(service->detail, sizeof service->detail, "%s", detail ? detail : "failed");
        TAILQ_INSERT_TAIL(&node->ended, service, ended_link);
        library_wake(node);
    }
    (void)pthread_mutex_unlock(&node->lock);
}

/* After `stop`, service_failed() counts as an orderly close. Before it, to close is to fail. */
void pgbaton_service_closed(pgbaton_service *service)
{
    pgbaton_service_failed(service, "closed without being told to");
}

int64_t pgbaton_service_time_left_ms(const pgbaton_service *service)
{
    return time_max(service->until_ms - clock_now_ms(), 0);
}

void library_pass_ended_services(pgbaton_node *node)
{
    (void)pthread_mutex_lock(&node->lock);
    pgbaton_service *service = NULL;
    TAILQ_FOREACH (service, &node->ended, ended_link)
        service_failed(service->handle, service->detail);
    TAILQ_INIT(&node->ended);
    (void)pthread_mutex_unlock(&node->lock);
}

void library_renew_services(pgbaton_node *node)
{
    (void)pthread_mutex_lock(&node->lock);
    pgbaton_service *service = NULL;
    LIST_FOREACH (service, &node->services, link)
        if (service->working)
            service->until_ms = group_kill_at_ms(service->group);
    (void)pthread_mutex_unlock(&node->lock);
}

void library_free_services(pgbaton_node *node)
{
    for (pgbaton_service *each = LIST_FIRST(&node->services), *next = NULL; each; each = next) {
        next = LIST_NEXT(each, link);
        free(each);
    }
}
