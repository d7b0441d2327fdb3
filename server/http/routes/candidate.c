#include "app/hosted_group.h"
#include "app/input.h"
#include "base/clock.h"
#include "base/text.h"
#include "http/async_request.h"
#include "http/leader_status.h"
#include "http/lookup.h"
#include "http/query.h"
#include "http/reply.h"
#include "http/routes/handlers.h"

/* The reply waits until a journal has checked the settings, as it does for an empty upload. */
struct joining {
    struct group *group;
    struct input *input;
    unsigned status;
};

static void reply_when_checked(struct request *request)
{
    const struct joining *joining = request->state;
    struct elector *elector = request->http->app->elector;
    struct error error;
    enum producer_result result = input_finish(joining->input, clock_now_ms(), &error);
    if (result == PRODUCER_FULL) {
        connection_pause(request->connection);
    } else if (result == PRODUCER_FAILED && error.kind != ERROR_UNAVAILABLE) {
        reply_error(request, &error);
    } else {
        struct group_status status = group_status(joining->group, clock_now_ms());
        reply_json(request, joining->status, status_to_json(elector, &status));
    }
}

static void release(struct request *request)
{
    const struct joining *joining = request->state;
    input_close(joining->input);
    group_unref(joining->group);
}

static const struct async_ops joining_ops = {.run = reply_when_checked, .release = release};

static struct group *join(const struct request *request, struct error *error)
{
    struct app *app = request->http->app;
    if (!request->json)
        return hosted_join(app, request->group, NULL, error);
    struct group_settings settings = *settings_group(app->settings, request->group);
    if (!group_settings_from_json(&settings, request->json, error))
        return NULL;
    return hosted_join(app, request->group, &settings, error);
}

static void join_and_reply(struct request *request)
{
    struct group *group = elector_find(request->http->app->elector, request->group);
    bool had = group && hosted_stream(group) && group_status(group, clock_now_ms()).candidate;
    /* Making sure of a candidacy must not undo the settings that it was given. */
    if (!had || request->json) {
        struct error error;
        group = join(request, &error);
        if (!group) {
            reply_error(request, &error);
            return;
        }
    }
    struct joining *joining = async_begin(request, &joining_ops, sizeof *joining);
    *joining = (struct joining){
        .group = group,
        .input = input_open(group, request->http->settings->lease_ms, async_schedule, request),
        .status = had ? MHD_HTTP_OK : MHD_HTTP_CREATED,
    };
    group_ref(group);
    reply_when_checked(request);
}

static void on_looked_up(struct request *request, cJSON *reply, const struct error *error)
{
    cJSON_Delete(reply);
    if (!error)
        join_and_reply(request);
    else if (error->kind == ERROR_NOT_FOUND)
        reply_problem(request, MHD_HTTP_BAD_REQUEST, TEXT_DOT_GROUP_REFUSAL);
    else
        reply_error(request, error);
}

void handle_join(struct request *request)
{
    /* The database would refuse to create such a group, but only after we had replied. */
    if (text_is_dot_segment(request->group))
        query_start(request, operation_show_leader(request->group), on_looked_up);
    else
        join_and_reply(request);
}

void handle_leave(struct request *request)
{
    /* A group that this node has left may be unknown again, and leaving is safe to repeat. */
    struct group *group = elector_find(request->http->app->elector, request->group);
    if (!group) {
        lookup_reply_unknown(request);
        return;
    }
    hosted_leave(group);
    reply_no_content(request);
}
