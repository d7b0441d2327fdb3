/* This node's probes and description, and the nodes of the path. */
#include "app/ride_report.h"
#include "base/clock.h"
#include "http/access.h"
#include "http/query.h"
#include "http/reply.h"
#include "http/routes/handlers.h"
#include "runtime/runtime.h"
#include "json/json.h"

void handle_health(struct request *request)
{
    cJSON *json = json_object();
    json_add_text(json, "status", "ok");
    reply_json(request, MHD_HTTP_OK, json);
}

void handle_ready(struct request *request)
{
    const char *why = app_why_not_ready(request->http->app);
    if (why)
        reply_problem(request, MHD_HTTP_SERVICE_UNAVAILABLE, "this node is not ready: %s", why);
    else
        handle_health(request);
}

static void add_database(cJSON *json, const struct node *node)
{
    struct node_stats stats = node_stats(node);
    char replied_at[TIME_TEXT_SIZE];
    clock_format(stats.reply_wall_ms, replied_at);
    json_add(json, "db_up", cJSON_CreateBool(stats.db_up));
    json_add_text(json, "db_error", node_outage(node));
    json_add_text(json, "db_replied_at", stats.reply_wall_ms ? replied_at : NULL);
}

void handle_node(struct request *request)
{
    const struct http *http = request->http;
    cJSON *json = json_object();
    json_add_text(json, "id", elector_id(http->app->elector));
    json_add_text(json, "path", http->settings->path ? http->settings->path : "");
    json_add_text(json, "url", http->url);
    json_add_text(json, "version", PGBATON_BUILD_VERSION);
    json_add_integer(json, "lease_ms", elector_lease_ms(http->app->elector));
    json_add(json, "ready", cJSON_CreateBool(!app_why_not_ready(http->app)));
    json_add(json, "stopping", cJSON_CreateBool(runtime_is_shutting_down(http->app->runtime)));
    add_database(json, runtime_node(http->app->runtime));
    json_add(json, "ride_out", ride_report_json(http->app->runtime));
    json_add_text(json, "access", access_is_admin(request) ? "admin" : "read");
    reply_json(request, MHD_HTTP_OK, json);
}

void handle_nodes(struct request *request)
{
    query_start(request, operation_nodes(), query_pass_on);
}

void handle_drain_preview(struct request *request)
{
    query_start(request, operation_preview_drain(request->name), query_pass_on);
}

void handle_drain(struct request *request)
{
    query_start(request, operation_set_drained(request->name, true), query_pass_on);
}

void handle_undrain(struct request *request)
{
    query_start(request, operation_set_drained(request->name, false), query_pass_on);
}
