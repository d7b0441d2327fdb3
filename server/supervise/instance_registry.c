#include "supervise/instance_registry.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "base/check.h"
#include "base/limits.h"

static int compare(const void *left, const void *right)
{
    const struct http_service *a = left;
    const struct http_service *b = right;
    if (a->group != b->group)
        return strcmp(group_name(a->group), group_name(b->group));
    return strcmp(a->name, b->name);
}

static struct http_service *find_service(const struct http_services *all, struct group *group,
                                         const char *name)
{
    const struct http_service key = {.group = group, .name = (char *)name};
    struct http_service **found = tfind(&key, &all->by_name, compare);
    return found ? *found : NULL;
}

struct service_instance *instance_registry_find(const struct http_services *all,
                                                struct group *group, const char *name,
                                                const char *instance)
{
    const struct http_service *service = find_service(all, group, name);
    if (!service)
        return NULL;
    struct service_instance *each = NULL;
    TAILQ_FOREACH (each, &service->instances, link)
        if (strcmp(each->name, instance) == 0)
            break;
    return each;
}

static struct http_service *add_service(struct http_services *all,
                                        const struct instance_request *request,
                                        const struct service_ops *ops, struct error *error)
{
    struct http_service *service = check_alloc(calloc(1, sizeof *service));
    service->handle = service_add(request->group, request->name, ops, service, error);
    if (!service->handle) {
        free(service);
        return NULL;
    }
    service->all = all;
    service->group = request->group;
    service->name = check_alloc(strdup(request->name));
    TAILQ_INIT(&service->instances);
    TAILQ_INSERT_TAIL(&all->services, service, link);
    check_alloc(tsearch(service, &all->by_name, compare));
    return service;
}

struct service_instance *instance_registry_add(struct http_services *all,
                                               const struct instance_request *request,
                                               const struct service_ops *ops, struct error *error)
{
    struct service_instance *instance =
        instance_registry_find(all, request->group, request->name, request->instance);
    if (instance)
        return instance;
    if (all->instance_count >= LIMIT_SERVICES) {
        error_set(error, ERROR_LIMIT, "this node has %d instances of services already",
                  LIMIT_SERVICES);
        return NULL;
    }
    struct http_service *service = find_service(all, request->group, request->name);
    if (!service)
        service = add_service(all, request, ops, error);
    if (!service)
        return NULL;
    instance = check_alloc(calloc(1, sizeof *instance));
    instance->service = service;
    instance->name = check_alloc(strdup(request->instance));
    TAILQ_INSERT_TAIL(&service->instances, instance, link);
    all->instance_count++;
    return instance;
}

static void free_instance(struct service_instance *instance)
{
    struct http_service *service = instance->service;
    if (instance->call)
        instance->call->waiting = NULL;
    service->all->instance_count--;
    TAILQ_REMOVE(&service->instances, instance, link);
    if (TAILQ_EMPTY(&service->instances))
        (void)tdelete(service, &service->all->by_name, compare);
    free(instance->name);
    free(instance);
}

void instance_registry_remove(struct service_instance *instance)
{
    struct http_service *service = instance->service;
    free_instance(instance);
    if (TAILQ_EMPTY(&service->instances))
        service_remove(service->handle);
}

void instance_registry_free_service(void *user)
{
    struct http_service *service = user;
    for (struct service_instance *each = TAILQ_FIRST(&service->instances), *next = NULL; each;
         each = next) {
        next = TAILQ_NEXT(each, link);
        free_instance(each);
    }
    TAILQ_REMOVE(&service->all->services, service, link);
    free(service->name);
    free(service);
}

void instance_registry_free(struct http_services *all)
{
    for (struct http_service *each = TAILQ_FIRST(&all->services), *next = NULL; each; each = next) {
        next = TAILQ_NEXT(each, link);
        instance_registry_free_service(each);
    }
}
