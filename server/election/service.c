#include "election/service.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/check.h"
#include "base/limits.h"
#include "base/text.h"
#include "election/events.h"
#include "election/leadership.h"
#include "election/state.h"
#include "election/transition.h"

struct service {
    struct group *group;
    const struct service_ops *ops;
    void *user;
    enum service_state state;
    bool removed;
    TAILQ_ENTRY(service) link;
    char name[];
};

static bool is_listed(const struct service *service)
{
    return !service->ops->passive && !service->removed;
}

static bool check_can_add(const struct group *group, const char *name, struct error *error)
{
    if (!text_check_name("a service name", name, error))
        return false;
    if (group->elector->service_count == LIMIT_SERVICES)
        return error_set(error, ERROR_LIMIT, "this node has its limit of %d services",
                         LIMIT_SERVICES);
    for (struct service *each = NULL; (each = service_next(group, each));) {
        if (strcmp(each->name, name) == 0)
            return error_set(error, ERROR_CONFLICT, "group \"%s\" has a service \"%s\" already",
                             group->name, name);
    }
    return true;
}

struct service *service_add(struct group *group, const char *name, const struct service_ops *ops,
                            void *user, struct error *error)
{
    if (!ops->passive && !check_can_add(group, name, error))
        return NULL;
    size_t size = strlen(name) + 1;
    struct service *service = malloc(sizeof *service + size);
    if (!service) {
        error_memory(error);
        return NULL;
    }
    *service = (struct service){.group = group, .ops = ops, .user = user};
    memcpy(service->name, name, size);
    TAILQ_INSERT_TAIL(&group->services, service, link);
    if (!ops->passive) {
        group->elector->service_count++;
        if (group->listed_count++ == 0)
            group_set_candidate(group, true);
    }
    group_wake(group);
    return service;
}

void service_remove(struct service *service)
{
    struct group *group = service->group;
    if (service->removed)
        return;
    if (!service->ops->passive) {
        group->elector->service_count--;
        if (--group->listed_count == 0 && !group->joined)
            group_set_candidate(group, false);
    }
    service->removed = true;
    group->removed_count++;
    group_wake(group);
}

static void mark_closed(struct service *service)
{
    service->state = SERVICE_WAITING;
    service->group->open_count--;
    group_wake(service->group);
}

void service_closed(struct service *service)
{
    CHECK(service->state == SERVICE_STOPPING);
    mark_closed(service);
}

void service_failed(struct service *service, const char *detail)
{
    struct group *group = service->group;
    CHECK(service->state != SERVICE_WAITING);
    if (service->state == SERVICE_RUNNING && !service->removed && group->state == GROUP_LEADING &&
        group->leadership.ending == 0) {
        char text[LIMIT_DETAIL_BYTES + 1];
        (void)snprintf(text, sizeof text, "%s: %s", service->name, detail);
        text_make_printable(text);
        replace_text(&group->release.detail, text);
        group->leadership.ending |= FACT_SERVICE_FAILED;
    }
    mark_closed(service);
}

/* A removed service gives up its name at once, but its work may still be running. */
static bool name_is_still_running(const struct service *service)
{
    const struct group *group = service->group;
    if (group->removed_count == 0)
        return false;
    for (const struct service *each = TAILQ_FIRST(&group->services); each != service;
         each = TAILQ_NEXT(each, link))
        if (each->removed && each->state != SERVICE_WAITING &&
            each->ops->passive == service->ops->passive && strcmp(each->name, service->name) == 0)
            return true;
    return false;
}

static void forget(struct service *service)
{
    TAILQ_REMOVE(&service->group->services, service, link);
    service->group->removed_count--;
    if (service->ops->removed)
        service->ops->removed(service->user);
    free(service);
}

/* Only this function frees services, so the list holds still under the callbacks. */
void services_step(struct group *group, int64_t now_ms)
{
    for (struct service *each = TAILQ_FIRST(&group->services), *next = NULL; each; each = next) {
        if (each->state == SERVICE_RUNNING && (each->removed || group->state == GROUP_CLOSING)) {
            /* If its removal ends the leadership, the leadership ends first. */
            if (group->state == GROUP_LEADING && !group_leads(group, now_ms))
                return;
            each->state = SERVICE_STOPPING;
            each->ops->stop(each->user);
        } else if (each->state == SERVICE_WAITING && !each->removed && group_leads(group, now_ms) &&
                   !name_is_still_running(each)) {
            each->state = SERVICE_RUNNING;
            group->open_count++;
            each->ops->start(each->user, group->leadership.epoch);
        }
        next = TAILQ_NEXT(each, link);
        if (each->state == SERVICE_WAITING && each->removed)
            forget(each);
    }
}

void services_free(struct group *group)
{
    for (struct service *each = TAILQ_FIRST(&group->services), *next = NULL; each; each = next) {
        next = TAILQ_NEXT(each, link);
        free(each);
    }
}

struct service *service_next(const struct group *group, const struct service *previous)
{
    struct service *service = previous ? TAILQ_NEXT(previous, link) : TAILQ_FIRST(&group->services);
    while (service && !is_listed(service))
        service = TAILQ_NEXT(service, link);
    return service;
}

struct service_status service_status(const struct service *service)
{
    return (struct service_status){
        .name = service->name, .kind = service->ops->kind, .state = service->state};
}

const char *service_state_name(enum service_state state)
{
    static const char *const names[] = {
        [SERVICE_WAITING] = "waiting",
        [SERVICE_RUNNING] = "running",
        [SERVICE_STOPPING] = "stopping",
    };
    return names[state];
}
