#include <string.h>

#include "base/clock.h"
#include "election/elector.h"
#include "http/async_request.h"
#include "http/leader_status.h"
#include "http/query.h"
#include "http/reply.h"
#include "http/routes/handlers.h"
#include "json/json.h"

#define DEFAULT_TIMEOUT_MS 60000

struct handover {
    struct listener listener;
    const struct group *group;
    cJSON *order;        /* the database's reply */
    int64_t known_epoch; /* of the leader that this node believed in then */
};

/* This node's memory may be older than the order, so a leader other than the chosen one counts
 * only if it is news: the chosen one may have died. */
static bool has_moved(const struct handover *handover, const struct group_status *status)
{
    bool moved = json_is_true(handover->order, "moved");
    const char *to = json_text(handover->order, "to", NULL);
    if (!status->leader_id ||
        (moved && status->leader_epoch <= json_integer(handover->order, "from_epoch")))
        return false;
    return (to && strcmp(status->leader_id, to) == 0) ||
           status->leader_epoch != handover->known_epoch;
}

static void run(struct request *request)
{
    const struct handover *handover = request->state;
    struct group_status status = group_status(handover->group, clock_now_ms());
    if (has_moved(handover, &status))
        reply_json(request, MHD_HTTP_OK, status_to_json(request->http->app->elector, &status));
    else if (request->http->closing)
        reply_problem(request, MHD_HTTP_SERVICE_UNAVAILABLE,
                      "this node is shutting down; the handover goes on");
}

static void on_event(void *user, const struct event *event)
{
    struct request *request = user;
    const struct handover *handover = request->state;
    if (event->kind == EVENT_STATUS && event->group == handover->group)
        async_schedule(request);
}

static void on_timeout(struct request *request)
{
    reply_problem(request, MHD_HTTP_GATEWAY_TIMEOUT,
                  "the handover of \"%s\" has not finished yet, and goes on: the old leader may "
                  "still be closing its services",
                  request->group);
}

static void release(struct request *request)
{
    struct handover *handover = request->state;
    elector_unlisten(request->http->app->elector, &handover->listener);
    cJSON_Delete(handover->order);
}

static const struct async_ops handover_ops = {
    .run = run, .on_timer = on_timeout, .release = release};

static bool read_timeout(const struct request *request, int64_t *timeout_ms, struct error *error)
{
    static const struct setting row = {
        .name = "timeout", .kind = SETTING_DURATION, .min = 1, .max = LIMIT_WAIT_MAX_MS};
    *timeout_ms = DEFAULT_TIMEOUT_MS;
    return request_value(request, &row, timeout_ms, error);
}

static void on_ordered(struct request *request, cJSON *order, const struct error *refusal)
{
    struct elector *elector = request->http->app->elector;
    struct error error;
    int64_t timeout_ms = 0;
    const struct group *group = refusal ? NULL : elector_group(elector, request->group, &error);
    if (!group || !read_timeout(request, &timeout_ms, &error)) {
        cJSON_Delete(order);
        reply_error(request, refusal ? refusal : &error);
        return;
    }
    struct handover *handover = async_begin(request, &handover_ops, sizeof *handover);
    *handover = (struct handover){
        .listener = {.on_event = on_event, .user = request},
        .group = group,
        .order = order,
        .known_epoch = group_status(group, clock_now_ms()).leader_epoch,
    };
    elector_listen(elector, &handover->listener);
    async_set_timer(request, timeout_ms);
    async_schedule(request);
}

void handle_handover(struct request *request)
{
    static const char *const fields[] = {"to", "if_epoch", NULL};
    const char *to = NULL;
    int64_t if_epoch = 0;
    int64_t timeout_ms = 0;
    struct error error;
    if (!request_check_fields(request, fields, &error) ||
        !request_name_field(request, "to", &to, &error) ||
        !request_epoch_field(request, "if_epoch", &if_epoch, &error) ||
        !read_timeout(request, &timeout_ms, &error)) {
        reply_error(request, &error);
        return;
    }
    cJSON *arguments = query_for_group(request);
    if (to)
        json_add_text(arguments, "to", to);
    if (if_epoch != 0)
        json_add_integer(arguments, "if_epoch", if_epoch);
    query_start(request, "handover", arguments, on_ordered);
}
