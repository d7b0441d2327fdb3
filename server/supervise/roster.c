#include "supervise/roster.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "base/check.h"
#include "base/limits.h"

static int compare(const void *left, const void *right)
{
    const struct remote_service *a = left;
    const struct remote_service *b = right;
    if (a->group != b->group)
        return strcmp(group_name(a->group), group_name(b->group));
    return strcmp(a->name, b->name);
}

static struct remote_service *find_service(const struct remotes *remotes, struct group *group,
                                           const char *name)
{
    const struct remote_service key = {.group = group, .name = (char *)name};
    struct remote_service **found = tfind(&key, &remotes->by_name, compare);
    return found ? *found : NULL;
}

struct remote_instance *roster_find(const struct remotes *remotes, struct group *group,
                                    const char *name, const char *instance)
{
    const struct remote_service *service = find_service(remotes, group, name);
    if (!service)
        return NULL;
    struct remote_instance *each = NULL;
    TAILQ_FOREACH (each, &service->instances, link)
        if (strcmp(each->name, instance) == 0)
            break;
    return each;
}

static struct remote_service *add_service(struct remotes *remotes,
                                          const struct remote_request *request,
                                          const struct service_ops *ops, struct error *error)
{
    struct remote_service *service = check_alloc(calloc(1, sizeof *service));
    service->handle = service_add(request->group, request->name, ops, service, error);
    if (!service->handle) {
        free(service);
        return NULL;
    }
    service->remotes = remotes;
    service->group = request->group;
    service->name = check_alloc(strdup(request->name));
    TAILQ_INIT(&service->instances);
    TAILQ_INSERT_TAIL(&remotes->services, service, link);
    check_alloc(tsearch(service, &remotes->by_name, compare));
    return service;
}

struct remote_instance *roster_enrol(struct remotes *remotes, const struct remote_request *request,
                                     const struct service_ops *ops, struct error *error)
{
    struct remote_instance *instance =
        roster_find(remotes, request->group, request->name, request->instance);
    if (instance)
        return instance;
    if (remotes->instance_count >= LIMIT_SERVICES) {
        error_set(error, ERROR_LIMIT, "this node has %d instances of services already",
                  LIMIT_SERVICES);
        return NULL;
    }
    struct remote_service *service = find_service(remotes, request->group, request->name);
    if (!service)
        service = add_service(remotes, request, ops, error);
    if (!service)
        return NULL;
    instance = check_alloc(calloc(1, sizeof *instance));
    instance->service = service;
    instance->name = check_alloc(strdup(request->instance));
    TAILQ_INSERT_TAIL(&service->instances, instance, link);
    remotes->instance_count++;
    return instance;
}

static void free_instance(struct remote_instance *instance)
{
    struct remote_service *service = instance->service;
    if (instance->call)
        instance->call->waiting = NULL;
    service->remotes->instance_count--;
    TAILQ_REMOVE(&service->instances, instance, link);
    if (TAILQ_EMPTY(&service->instances))
        (void)tdelete(service, &service->remotes->by_name, compare);
    free(instance->name);
    free(instance);
}

void roster_forget(struct remote_instance *instance)
{
    struct remote_service *service = instance->service;
    free_instance(instance);
    if (TAILQ_EMPTY(&service->instances))
        service_remove(service->handle);
}

void roster_free_service(void *user)
{
    struct remote_service *service = user;
    for (struct remote_instance *each = TAILQ_FIRST(&service->instances), *next = NULL; each;
         each = next) {
        next = TAILQ_NEXT(each, link);
        free_instance(each);
    }
    TAILQ_REMOVE(&service->remotes->services, service, link);
    free(service->name);
    free(service);
}

void roster_free(struct remotes *remotes)
{
    for (struct remote_service *each = TAILQ_FIRST(&remotes->services), *next = NULL; each;
         each = next) {
        next = TAILQ_NEXT(each, link);
        roster_free_service(each);
    }
}
