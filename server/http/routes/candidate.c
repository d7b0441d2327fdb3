#include "base/clock.h"
#include "feed/feed.h"
#include "http/joined.h"
#include "http/reply.h"
#include "http/routes/handlers.h"
#include "http/server.h"
#include "http/status.h"
#include "runtime/runtime.h"

static struct group *join(const struct request *request, struct error *error)
{
    struct http *http = request->http;
    struct group_settings settings = *settings_group(http->settings, request->group);
    if (request->json && !group_settings_from_json(&settings, request->json, error))
        return NULL;
    if (runtime_is_shutting_down(http->runtime)) {
        error_set(error, ERROR_UNAVAILABLE, "this node is shutting down");
        return NULL;
    }
    char json[GROUP_SETTINGS_JSON_SIZE];
    struct group_options options = group_settings_options(&settings, json);
    struct group *group = elector_group(http->elector, request->group, error);
    if (!group || !feed_join(http->feeds, group, &options, &settings.stream, error))
        return NULL;
    joined_remember(http, group, &settings);
    return group;
}

void handle_join(struct request *request)
{
    struct group *group = elector_find(request->http->elector, request->group);
    bool had = group && feed_stream(group) && group_status(group, clock_now_ms()).candidate;
    /* Making sure of a candidacy must not undo the settings that it was given. */
    if (!had || request->json) {
        struct error error;
        group = join(request, &error);
        if (!group) {
            reply_error(request, &error);
            return;
        }
    }
    struct group_status status = group_status(group, clock_now_ms());
    reply_json(request, had ? MHD_HTTP_OK : MHD_HTTP_CREATED,
               status_to_json(request->http->elector, &status));
}

void handle_leave(struct request *request)
{
    /* A group that this node has left may be unknown again, and leaving is safe to repeat. */
    struct group *group = elector_find(request->http->elector, request->group);
    if (!group) {
        status_reply_unknown(request);
        return;
    }
    feed_leave(group);
    joined_forget(request->http, group);
    reply_no_content(request);
}
