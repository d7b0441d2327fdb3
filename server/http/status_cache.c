#include "http/status_cache.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/check.h"
#include "base/limits.h"
#include "http/leader_status.h"
#include "http/reply.h"

/* A prime, since groups lie at regular addresses. */
#define CACHE_SLOTS 1021

struct status_cache {
    struct cached_status {
        char name[LIMIT_NAME_BYTES + 1]; /* a group may be freed, and its address used again */
        struct group_status status;
        struct MHD_Response *response;
    } * slots[CACHE_SLOTS];
};

struct status_cache *status_cache_new(void)
{
    return check_alloc(calloc(1, sizeof(struct status_cache)));
}

void status_cache_free(struct status_cache *cache)
{
    for (size_t i = 0; i < CACHE_SLOTS; i++) {
        if (cache->slots[i])
            MHD_destroy_response(cache->slots[i]->response);
        free(cache->slots[i]);
    }
    free(cache);
}

struct MHD_Response *status_cache_response(const struct http *http, const struct group *group,
                                           const struct group_status *status)
{
    struct cached_status **slot = &http->status_cache->slots[(uintptr_t)group % CACHE_SLOTS];
    struct cached_status *cached = *slot;
    if (cached && strcmp(cached->name, status->name) == 0 && status_equal(&cached->status, status))
        return cached->response;
    if (cached)
        MHD_destroy_response(cached->response);
    else
        *slot = cached = check_alloc(malloc(sizeof *cached));
    (void)snprintf(cached->name, sizeof cached->name, "%s", status->name);
    cached->status = *status;
    cached->response = response_from_json(status_to_json(http->app->elector, status), REPLY_JSON);
    return cached->response;
}
