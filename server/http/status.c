#include "http/status.h"

#include <stdlib.h>

#include "app/hosted_group.h"
#include "base/check.h"
#include "base/clock.h"
#include "http/reply.h"
#include "http/server.h"
#include "runtime/runtime.h"

/* A prime, since groups lie at regular addresses. */
#define CACHE_SLOTS 1021

struct status_cache {
    struct cached_status {
        const struct group *group;
        struct group_status status;
        struct MHD_Response *response;
    } * slots[CACHE_SLOTS];
};

void status_reply_unknown(struct request *request)
{
    if (node_stats(runtime_node(request->http->app->runtime)).db_up)
        reply_problem(request, MHD_HTTP_NOT_FOUND,
                      "this node knows no group \"%s\"; PUT /groups/{group}/candidate joins one",
                      request->group);
    else
        reply_problem(request, MHD_HTTP_SERVICE_UNAVAILABLE,
                      "this node knows no group \"%s\", and cannot reach the database",
                      request->group);
}

struct group *status_find_group(struct request *request)
{
    struct group *group = elector_find(request->http->app->elector, request->group);
    if (group && group_status(group, clock_now_ms()).known)
        return group;
    status_reply_unknown(request);
    return NULL;
}

struct stream *status_find_stream(struct request *request)
{
    const struct group *group = status_find_group(request);
    struct stream *stream = group ? hosted_stream(group) : NULL;
    if (group && !stream)
        reply_problem(
            request, MHD_HTTP_CONFLICT,
            "this node has no stream for \"%s\"; PUT /groups/{group}/candidate starts one",
            request->group);
    return stream;
}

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

struct MHD_Response *status_response(const struct http *http, const struct group *group,
                                     const struct group_status *status)
{
    struct cached_status **slot = &http->status_cache->slots[(uintptr_t)group % CACHE_SLOTS];
    struct cached_status *cached = *slot;
    if (cached && cached->group == group && status_equal(&cached->status, status))
        return cached->response;
    if (cached)
        MHD_destroy_response(cached->response);
    else
        *slot = cached = check_alloc(malloc(sizeof *cached));
    *cached = (struct cached_status){
        group, *status, response_from_json(status_to_json(http->app->elector, status), REPLY_JSON)};
    return cached->response;
}
