#include "base/clock.h"
#include "election/elector.h"
#include "http/leader_status.h"
#include "http/query.h"
#include "http/reply.h"
#include "http/routes/handlers.h"

#define DEFAULT_TIMEOUT_MS 60000

static void on_moved(struct request *request, cJSON *result, const struct error *error)
{
    struct elector *elector = request->http->app->elector;
    cJSON_Delete(result);
    if (error) {
        reply_error(request, error);
        return;
    }
    struct group_status status =
        group_status(elector_find(elector, request->group), clock_now_ms());
    reply_json(request, MHD_HTTP_OK, status_to_json(elector, &status));
}

void handle_handover(struct request *request)
{
    static const char *const fields[] = {"to", "if_epoch", NULL};
    static const struct setting timeout_row = {
        .name = "timeout", .kind = SETTING_DURATION, .min = 1, .max = LIMIT_WAIT_MAX_MS};
    const char *to = NULL;
    int64_t if_epoch = 0;
    int64_t timeout_ms = DEFAULT_TIMEOUT_MS;
    struct error error;
    if (!request_check_fields(request, fields, &error) ||
        !request_name_field(request, "to", &to, &error) ||
        !request_epoch_field(request, "if_epoch", &if_epoch, &error) ||
        !request_value(request, &timeout_row, &timeout_ms, &error)) {
        reply_error(request, &error);
        return;
    }
    query_start(request, operation_handover(request->group, to, if_epoch, timeout_ms), on_moved);
}
