/* Groups as the database has them, with what only this node knows added. */
#include "app/hosted_group.h"
#include "app/known_groups.h"
#include "app/ride_report.h"
#include "base/check.h"
#include "base/clock.h"
#include "election/elector.h"
#include "election/service.h"
#include "http/leader_status.h"
#include "http/query.h"
#include "http/reply.h"
#include "http/routes/handlers.h"
#include "json/json.h"

static void add_services(cJSON *json, const struct group *group)
{
    cJSON *list = json_add(json, "services", cJSON_CreateArray());
    for (const struct service *service = group ? service_next(group, NULL) : NULL; service;
         service = service_next(group, service)) {
        struct service_status status = service_status(service);
        cJSON *item = json_object();
        json_add_text(item, "name", status.name);
        json_add_text(item, "kind", status.kind);
        json_add_text(item, "state", service_state_name(status.state));
        CHECK(cJSON_AddItemToArray(list, item));
    }
}

static void add_stream(cJSON *json, const struct stream *stream)
{
    if (!stream) {
        json_add(json, "buffer", cJSON_CreateNull());
        json_add(json, "stream", cJSON_CreateNull());
        return;
    }
    struct stream_stats stats = stream_stats(stream);
    cJSON *buffer = json_add(json, "buffer", json_object());
    json_add_integer(buffer, "limit_bytes", stream_options(stream)->buffer_bytes);
    json_add_integer(buffer, "used_bytes", (int64_t)stats.memory_bytes);
    json_add_integer(buffer, "tuples", (int64_t)stats.held_tuples);
    json_add_integer(buffer, "span_ms", stats.held_tuples ? stats.newest_ms - stats.oldest_ms : 0);
    char key[KEY_JSON_SIZE];
    json_add(buffer, "oldest_key", cJSON_CreateRaw(key_to_json(&stats.oldest_key, key)));
    json_add(buffer, "newest_key", cJSON_CreateRaw(key_to_json(&stats.newest_key, key)));

    cJSON *counters = json_add(json, "stream", json_object());
    json_add_integer(counters, "accepted", (int64_t)stats.accepted);
    json_add_integer(counters, "accepted_bytes", (int64_t)stats.accepted_bytes);
    json_add_integer(counters, "duplicates", (int64_t)stats.duplicates);
    json_add_integer(counters, "conflicts", (int64_t)stats.conflicts);
    json_add_integer(counters, "skipped", (int64_t)stats.skipped);
    json_add_integer(counters, "dropped", (int64_t)stats.dropped);
    json_add_integer(counters, "delivered_bytes", (int64_t)stats.delivered_bytes);
    json_add_integer(counters, "consumers_cut_off", (int64_t)stats.consumers_cut_off);
    json_add_integer(counters, "producers", (int64_t)stats.producers);
    json_add_integer(counters, "consumers", (int64_t)stats.consumers);
    json_add_integer(counters, "behind_ms", stream_behind_ms(stream, clock_now_ms()));
}

static void complete_group(const struct http *http, cJSON *json)
{
    const char *name = json_text(json, "group", NULL);
    const struct group *group = name ? elector_find(http->app->elector, name) : NULL;
    if (group) {
        struct group_status status = group_status(group, clock_now_ms());
        json_add(json, "status", status_to_json(http->app->elector, &status));
    } else {
        json_add(json, "status", cJSON_CreateNull());
    }
    add_services(json, group);
    json_add(json, "probes", prober_to_json(group));
    add_stream(json, group ? hosted_stream(group) : NULL);
}

static void on_groups(struct request *request, cJSON *reply, const struct error *error)
{
    cJSON *group = NULL;
    cJSON_ArrayForEach (group, json_member(reply, "groups"))
        complete_group(request->http, group);
    query_pass_on(request, reply, error);
}

static void list_from_memory(struct request *request, struct group_page page)
{
    const char *outage = node_outage(runtime_node(request->http->app->runtime));
    on_groups(request,
              known_groups_page(request->http->app->elector, page,
                                outage ? outage : "the database was not asked"),
              NULL);
}

void handle_groups(struct request *request)
{
    static const struct setting limit_row = {
        .name = "limit", .kind = SETTING_INTEGER, .min = 1, .max = LIMIT_PAGE};
    static const struct setting skip_row = {
        .name = "skip", .kind = SETTING_INTEGER, .max = LIMIT_GROUPS};
    static const struct setting leaderless_row = {.name = "leaderless", .kind = SETTING_SWITCH};
    static const struct setting count_row = {.name = "count", .kind = SETTING_SWITCH};
    static const struct setting local_row = {.name = "local", .kind = SETTING_SWITCH};
    struct group_page page = {0};
    bool local = false;
    struct error error;
    if (!request_text(request, "after", &page.after, &error) ||
        !request_text(request, "search", &page.search, &error) ||
        !request_value(request, &limit_row, &page.limit, &error) ||
        !request_value(request, &skip_row, &page.skip, &error) ||
        !request_value(request, &leaderless_row, &page.leaderless, &error) ||
        !request_value(request, &count_row, &page.count, &error) ||
        !request_value(request, &local_row, &local, &error))
        reply_error(request, &error);
    else if (local)
        list_from_memory(request, page);
    else
        query_start(request, operation_list_groups(page), on_groups);
}

/* For when the database is down, or has not been told of the group yet. May be NULL. */
static cJSON *group_from_memory(const struct request *request, const struct error *why)
{
    const struct group *group = elector_find(request->http->app->elector, request->group);
    if (!group)
        return NULL;
    struct group_status status = group_status(group, clock_now_ms());
    if (!status.known || (why->kind == ERROR_NOT_FOUND && !status.candidate))
        return NULL;
    return known_group_json(&status, why->text);
}

void pass_on_group(struct request *request, cJSON *reply, const struct error *error)
{
    if (reply)
        complete_group(request->http, reply);
    query_pass_on(request, reply, error);
}

static void on_group(struct request *request, cJSON *reply, const struct error *error)
{
    if (error)
        reply = group_from_memory(request, error);
    if (reply) {
        const struct app *app = request->http->app;
        bool unreachable = leader_links_is_unreachable(&app->subscribers.links, request->group);
        json_add(reply, "ride_out", ride_report_json(app->runtime));
        json_add(reply, "leader_unreachable", cJSON_CreateBool(unreachable));
    }
    pass_on_group(request, reply, reply ? NULL : error);
}

void handle_group(struct request *request)
{
    query_start(request, operation_show_group(request->group), on_group);
}

void handle_history(struct request *request)
{
    query_start(request, operation_history(request->group), query_pass_on);
}
