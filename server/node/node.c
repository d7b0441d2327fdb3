#include "node/node.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#include "base/check.h"
#include "base/clock.h"
#include "base/limits.h"
#include "base/text.h"
#include "store/calls.h"
#include "store/encoding.h"
#include "store/pg_errors.h"
#include "json/json.h"

struct node {
    struct elector *elector;
    struct store *store;
    char *path;
    char host_name[HOST_NAME_MAX + 1];

    const struct call *call; /* at most one of these two is under way */
    struct node_query *query;
    int64_t sent_ms;
    struct query_queue queries;
    bool last_was_query;

    struct node_stats stats;
    bool was_up;
    bool renewal_failed;   /* then other calls may still succeed, but they do not end the outage */
    bool refused_at_start; /* so the node has stopped connecting */
    struct error outage;   /* as last announced */
};

static bool set_up(struct node *node, const struct node_config *config, struct error *error)
{
    struct store_config store = config->store;
    store.schema = store.schema ? store.schema : "pgbaton";
    store.path = store.path ? store.path : "";
    if (!text_check_label("the path", store.path, LIMIT_NAME_BYTES, error))
        return false;
    struct elector_config elector = {
        .id = config->id ? config->id : node->host_name,
        .url = config->url,
        .lease_ms = config->lease_ms,
        .ride_out_ms = config->ride_out_ms,
        .observe_all = config->observe_all,
        .wall_ms = clock_wall_ms,
    };
    if (gethostname(node->host_name, sizeof node->host_name) != 0 ||
        getentropy(&elector.seed, sizeof elector.seed) != 0)
        return error_set(error, ERROR_SYSTEM, "cannot identify this node: %s", strerror(errno));
    text_make_printable(node->host_name);
    node->path = strdup(store.path);
    if (!node->path)
        return error_memory(error);
    node->elector = elector_new(&elector, clock_now_ms(), error);
    node->store = node->elector ? store_new(&store, config->lease_ms, error) : NULL;
    return node->store != NULL;
}

struct node *node_new(const struct node_config *config, struct error *error)
{
    struct node *node = calloc(1, sizeof *node);
    if (!node) {
        error_memory(error);
        return NULL;
    }
    STAILQ_INIT(&node->queries.list);
    if (!set_up(node, config, error)) {
        node_free(node);
        return NULL;
    }
    return node;
}

static void finish_query(struct node *node, const char *reply, const struct error *error)
{
    struct node_query *query = node->query;
    node->query = NULL;
    query_finish(query, reply, error);
}

/* The database must be marked down first, so that a callback cannot add more. */
static void fail_queries(struct node *node, const struct error *error)
{
    if (node->query)
        finish_query(node, NULL, error);
    while (node->queries.count > 0)
        query_finish(query_queue_take(&node->queries), NULL, error);
}

void node_free(struct node *node)
{
    if (!node)
        return;
    node->stats.db_up = false;
    error_set(&node->outage, ERROR_UNAVAILABLE, "the node is shutting down");
    fail_queries(node, &node->outage);
    store_free(node->store);
    elector_free(node->elector);
    free(node->path);
    free(node);
}

struct elector *node_elector(const struct node *node)
{
    return node->elector;
}

void node_set_heir(struct node *node, const struct heir *heir)
{
    store_set_heir(node->store, heir);
}

bool node_check_group_name(const struct node *node, const char *name, struct error *error)
{
    return encoding_check(store_encoding(node->store), name, error) ||
           error_prefix(error, "group name \"%s\"", name);
}

struct group *node_group(struct node *node, const char *name, struct error *error)
{
    return node_check_group_name(node, name, error) ? elector_group(node->elector, name, error)
                                                    : NULL;
}

struct node_stats node_stats(const struct node *node)
{
    return node->stats;
}

int node_fd(const struct node *node)
{
    return store_fd(node->store);
}

int node_timeout_ms(const struct node *node)
{
    bool idle = store_is_idle(node->store) && !node->refused_at_start;
    if (idle && node->queries.count > 0)
        return 0;
    int64_t at_ms =
        time_min(elector_wake_at_ms(node->elector, idle), query_queue_give_up_ms(&node->queries));
    if (!node->refused_at_start)
        at_ms = time_min(at_ms, store_wake_at_ms(node->store));
    return clock_timeout_ms(at_ms, clock_now_ms());
}

static void on_outage(struct node *node, const struct error *error)
{
    node->stats.call_failures += node->call || node->query;
    node->call = NULL;
    elector_note_failure(node->elector, error->text, clock_now_ms());
    elector_on_failure(node->elector, clock_now_ms());
    bool is_new = node->stats.db_up || strcmp(node->outage.text, error->text) != 0;
    node->stats.db_up = false;
    node->outage = *error;
    node->refused_at_start = pg_error_is_certain(error) && !node->was_up;
    if (is_new || node->refused_at_start)
        elector_emit(node->elector,
                     &(struct event){.kind = node->refused_at_start ? EVENT_FATAL : EVENT_DB_DOWN,
                                     .text = error->text});
    struct error failure;
    error_set(&failure, ERROR_UNAVAILABLE, "%s", error->text);
    fail_queries(node, &failure);
}

/* Settings that were given over HTTP end with the process, which should not pass unnoticed. */
static void tell_changed_settings(struct node *node, const cJSON *reply)
{
    const cJSON *changes = json_member(reply, "settings_changed");
    const cJSON *change = NULL;
    cJSON_ArrayForEach (change, changes) {
        struct group *group = elector_find(node->elector, json_text(change, "name", ""));
        char *was = cJSON_PrintUnformatted(json_member(change, "was"));
        if (group)
            elector_emit(node->elector, &(struct event){.kind = EVENT_SETTINGS_DIFFER,
                                                        .group = group,
                                                        .text = was ? was : "(too much to list)"});
        free(was);
    }
}

static void on_reply(struct node *node, const char *text)
{
    CHECK(node->call != NULL);
    struct parsed_reply parsed;
    struct error error;
    if (!calls_decode(text, &parsed, &error)) {
        calls_free_reply(&parsed);
        on_outage(node, &error);
        return;
    }
    int64_t now_ms = clock_now_ms();
    if (node->call->kind == CALL_BEAT) {
        node->stats.beats++;
        node->stats.last_beat_ms = now_ms - node->sent_ms;
    }
    node->renewal_failed = node->renewal_failed && !call_is_renewal(node->call);
    node->call = NULL;
    elector_on_reply(node->elector, &parsed.reply, now_ms);
    tell_changed_settings(node, parsed.json);
    calls_free_reply(&parsed);
    if (!node->stats.db_up && !node->renewal_failed) {
        node->stats.db_up = node->was_up = true;
        elector_emit(node->elector, &(struct event){.kind = EVENT_DB_UP});
    }
    if (node->stats.db_up)
        node->stats.reply_wall_ms = clock_wall_ms();
}

/* An SQL error is an outage only if the node cannot renew its lease. */
static void on_sql_error(struct node *node, const struct store_event *event)
{
    CHECK(node->call != NULL);
    if (call_is_renewal(node->call)) {
        node->renewal_failed = true;
        on_outage(node, &event->error);
        return;
    }
    node->stats.call_failures++;
    node->call = NULL;
    elector_on_error(node->elector, event->error.text, event->kind == STORE_REJECTED,
                     clock_now_ms());
}

static void on_store_event(struct node *node, const struct store_event *event)
{
    if (event->text[0] != '\0' && (event->kind == STORE_CONNECTED || event->kind == STORE_BUSY))
        elector_emit(
            node->elector,
            &(struct event){.kind = event->kind == STORE_BUSY ? EVENT_DB_LOCKED : EVENT_DB_WARNING,
                            .text = event->text});
    if (event->kind == STORE_CONNECTED) {
        node->stats.connects++;
        elector_set_notified(node->elector, event->listening);
    } else if (event->kind == STORE_NOTIFICATION) {
        struct notice notice;
        calls_decode_notice(event->text, &notice);
        elector_on_notice(node->elector, &notice, clock_now_ms());
    } else if (node->query && event->kind != STORE_DISCONNECTED) {
        bool answered = event->kind == STORE_REPLY;
        node->stats.call_failures += !answered;
        finish_query(node, answered ? event->text : NULL, answered ? NULL : &event->error);
    } else if (event->kind == STORE_REPLY) {
        on_reply(node, event->text);
    } else if (event->kind == STORE_BUSY) {
        node->stats.call_failures++;
        node->call = NULL;
        elector_note_failure(node->elector, event->error.text, clock_now_ms());
        elector_on_busy(node->elector, clock_now_ms());
    } else if (event->kind == STORE_DISCONNECTED) {
        on_outage(node, &event->error);
    } else {
        on_sql_error(node, event);
    }
}

static void send_request(struct node *node, const char *function, const char *request)
{
    node->stats.calls++;
    node->last_was_query = node->query != NULL;
    store_send(node->store, function, request,
               node->sent_ms + elector_call_timeout_ms(node->elector), node->call != NULL);
}

/* Queries wait for the election. They take turns only with its routine polls. */
static void send_next(struct node *node)
{
    node->sent_ms = clock_now_ms();
    bool may_query =
        node->queries.count > 0 && !elector_has_urgent_call(node->elector, node->sent_ms);
    if (!may_query || node->last_was_query)
        node->call = elector_next_call(node->elector, node->sent_ms);
    if (node->call) {
        char *request =
            calls_encode(node->call, node->path, node->host_name, store_encoding(node->store));
        struct error error;
        if (request)
            send_request(node, calls_function(node->call), request);
        else if (!error_memory(&error))
            on_outage(node, &error);
        free(request);
    } else if (may_query) {
        node->query = query_queue_take(&node->queries);
        send_request(node, node->query->function, node->query->request);
    }
}

static void give_up_old_queries(struct node *node)
{
    while (clock_now_ms() >= query_queue_give_up_ms(&node->queries)) {
        struct error error;
        error_set(&error, ERROR_UNAVAILABLE,
                  "the request waited too long for its turn at the database");
        query_finish(query_queue_take(&node->queries), NULL, &error);
    }
}

void node_process(struct node *node)
{
    struct store_event event;
    store_retry_fast(node->store, elector_hurry_from_ms(node->elector),
                     elector_hurry_until_ms(node->elector));
    while (!node->refused_at_start && store_next_event(node->store, clock_now_ms(), &event))
        on_store_event(node, &event);
    give_up_old_queries(node);
    elector_step(node->elector, clock_now_ms());
    if (!node->refused_at_start && store_is_idle(node->store))
        send_next(node);
}

static char *print_request(const struct node *node, cJSON *request)
{
    bool complete =
        cJSON_AddStringToObject(request, "path", node->path) &&
        cJSON_AddNumberToObject(request, "lease_ms", (double)elector_lease_ms(node->elector));
    char *text = complete ? cJSON_PrintUnformatted(request) : NULL;
    cJSON_Delete(request);
    return text;
}

const char *node_outage(const struct node *node)
{
    if (node->stats.db_up)
        return NULL;
    return node->outage.kind != ERROR_NONE ? node->outage.text
                                           : "not connected to the database yet";
}

bool node_query(struct node *node, const char *function, cJSON *request, node_query_done *done,
                void *user, struct error *error)
{
    if (!node->stats.db_up) {
        cJSON_Delete(request);
        return error_set(error, ERROR_UNAVAILABLE, "%s", node_outage(node));
    }
    int64_t wait_ms = time_max(elector_lease_ms(node->elector), LIMIT_QUERY_WAIT_MIN_MS);
    struct node_query query = {
        .function = function,
        .request = print_request(node, request ? request : cJSON_CreateObject()),
        .give_up_ms = clock_now_ms() + wait_ms,
        .done = done,
        .user = user,
    };
    return query_queue_add(&node->queries, query, error);
}
