#include "http/lookup.h"

#include "app/hosted_group.h"
#include "base/clock.h"
#include "http/reply.h"
#include "runtime/runtime.h"

void lookup_reply_unknown(struct request *request)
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

struct group *lookup_group(struct request *request)
{
    struct group *group = elector_find(request->http->app->elector, request->group);
    if (group && (group_status(group, clock_now_ms()).known || hosted_refusal(group)))
        return group;
    lookup_reply_unknown(request);
    return NULL;
}

struct group *lookup_stream(struct request *request)
{
    struct group *group = lookup_group(request);
    if (group && hosted_refusal(group))
        reply_error(request, hosted_refusal(group));
    else if (group && !hosted_stream(group))
        reply_problem(
            request, MHD_HTTP_CONFLICT,
            "this node has no stream for \"%s\"; PUT /groups/{group}/candidate starts one",
            request->group);
    else
        return group;
    return NULL;
}
