#include "base/clock.h"
#include "election/elector.h"
#include "http/lookup.h"
#include "http/reply.h"
#include "http/routes/handlers.h"
#include "http/status_cache.h"
#include "json/json.h"

void handle_leader(struct request *request)
{
    const struct group *group = lookup_group(request);
    if (!group)
        return;
    struct group_status status = group_status(group, clock_now_ms());
    reply_shared(request, MHD_HTTP_OK, status_cache_response(request->http, group, &status));
}

/* It needs no token, so it tells nothing but the answer. */
void handle_is_leader(struct request *request)
{
    const struct group *group = elector_find(request->http->app->elector, request->group);
    if (!group || !group_leads(group, clock_now_ms())) {
        reply_problem(request, MHD_HTTP_SERVICE_UNAVAILABLE, "this node does not lead \"%s\"",
                      request->group);
        return;
    }
    if (!group_status(group, clock_now_ms()).ready) {
        reply_problem(request, MHD_HTTP_SERVICE_UNAVAILABLE,
                      "this node is not ready to serve \"%s\"", request->group);
        return;
    }
    cJSON *json = json_object();
    json_add(json, "leader", cJSON_CreateTrue());
    reply_json(request, MHD_HTTP_OK, json);
}
