#include "sink/sink.h"

#include <poll.h>
#include <stdio.h>
#include <string.h>

#include "base/check.h"
#include "base/clock.h"
#include "base/limits.h"
#include "log/log.h"
#include "sink/bulk.h"
#include "store/client.h"
#include "json/json.h"

#define PAUSE_FIRST_MS 10
#define PAUSE_MAX_MS 250

#define FIRST_BATCH_TUPLES 250
#define BULK_MIN_LAG 1000  /* below this, its further round trips cost more than it saves */
#define BULK_BATCH_MS 1000 /* after a slower batch the table is what takes the time */
#define BULK_MAX_BACKOFF 64

struct sink {
    const struct sink_config *config;
    struct client *client;
    struct sink_progress progress;
    char server[32];     /* as the last reply named it; empty before the first */
    int64_t max_tuples;  /* of the next batch; lower after one that failed as a whole */
    int64_t size;        /* how many of them go into its first statement */
    cJSON *told_fields;  /* an object with the fields that were logged as having no column */
    struct error reason; /* the last reason for waiting that was logged */

    struct bulk bulk;
    int64_t bulk_position; /* where the next batch starts if it is to go in bulk, else 0 */
    int64_t bulk_backoff;  /* batches to go the usual way after bulk has failed; it doubles */
    int64_t bulk_wait;     /* how many of them are left */
};

enum outcome {
    OUTCOME_MORE,
    OUTCOME_EMPTY,
    OUTCOME_MOVED, /* another sink is at work */
    OUTCOME_WAIT,  /* the error says for what */
    OUTCOME_FAILED,
};

static cJSON *make_request(const struct sink *sink)
{
    const struct sink_config *config = sink->config;
    cJSON *request = json_object();
    json_add_text(request, "group", config->group);
    json_add_text(request, "into", config->into);
    json_add_text(request, "sql", config->sql);
    json_add_text(request, "consumer", config->consumer);
    json_add(request, "skip_bad", cJSON_CreateBool(config->skip_bad_tuples));
    json_add(request, "skip_gaps", cJSON_CreateBool(config->skip_gaps));
    json_add_text(request, "server", sink->server);
    json_add_integer(request, "size", sink->size);
    /* The first batch tells where the consumer stands, which a batch in bulk must know. */
    bool is_first = config->into && !sink->server[0];
    json_add_integer(request, "max_tuples",
                     is_first ? time_min(sink->max_tuples, FIRST_BATCH_TUPLES) : sink->max_tuples);
    json_add_integer(request, "max_bytes", LIMIT_SINK_BATCH_BYTES);
    return request;
}

static void tell_unknown_field(struct sink *sink, const char *field)
{
    int told = cJSON_GetArraySize(sink->told_fields);
    char name[LIMIT_NAME_BYTES + 1];
    (void)snprintf(name, sizeof name, "%s", field);
    if (told > LIMIT_SINK_FIELDS || json_member(sink->told_fields, name))
        return;
    json_add(sink->told_fields, name, cJSON_CreateTrue());
    log_warn(told < LIMIT_SINK_FIELDS ? "field has no column, and is left out"
                                      : "more fields have no column, and are not logged",
             LOG_TEXT("table", sink->config->into), LOG_TEXT("field", name));
}

/* Takes note of a batch that has committed. */
static void record_batch(struct sink *sink, const cJSON *reply)
{
    const struct sink_config *config = sink->config;
    const char *consumer = json_text(reply, "consumer", "");
    if (!sink->server[0] || sink->reason.text[0])
        log_info(sink->server[0] ? "sink resumed" : "sink started",
                 LOG_TEXT("group", config->group), LOG_TEXT("consumer", consumer));
    if (json_is_true(reply, "gap"))
        log_warn("gap skipped", LOG_TEXT("group", config->group), LOG_TEXT("consumer", consumer));
    const cJSON *item = NULL;
    cJSON_ArrayForEach (item, json_member(reply, "unknown"))
        tell_unknown_field(sink, cJSON_GetStringValue(item));
    cJSON_ArrayForEach (item, json_member(reply, "skipped")) {
        log_warn("bad tuple skipped", LOG_TEXT("group", config->group),
                 LOG_TEXT("key", json_text(item, "key", "")),
                 LOG_TEXT("reason", json_text(item, "reason", "")));
        sink->progress.skipped++;
    }
    (void)snprintf(sink->server, sizeof sink->server, "%s", json_text(reply, "server", ""));
    sink->reason = (struct error){0};
    sink->size = json_integer(reply, "size");
    sink->progress.delivered += json_integer(reply, "delivered");
    sink->progress.lag = json_integer(reply, "lag");
    if (config->on_progress)
        config->on_progress(config->user, &sink->progress);
}

static void explain_failure(const cJSON *failure, struct error *error)
{
    const char *kind = json_text(failure, "kind", "");
    const char *key = json_text(failure, "key", NULL);
    const char *reason = json_text(failure, "reason", "");
    if (strcmp(kind, "gap") == 0)
        error_set(error, ERROR_CONFLICT, "gap: %s (--skip-gaps goes on with the oldest tuple)",
                  reason);
    else if (strcmp(kind, "tuple") == 0)
        error_set(error, ERROR_REFUSED,
                  "bad tuple with key %s: %.400s (--on-bad-tuple skip goes on without it)", key,
                  reason);
    else if (strcmp(kind, "rights") == 0)
        error_set(error, ERROR_REFUSED,
                  "%s; a sink needs SELECT on journals and journal_blocks, and SELECT, INSERT and "
                  "UPDATE on journal_consumers",
                  reason);
    else if (key)
        error_set(error, ERROR_REFUSED, "cannot deliver the tuple with key %s: %s", key, reason);
    else
        error_set(error, ERROR_REFUSED, "%s", reason);
}

static enum outcome handle_reply(struct sink *sink, const cJSON *reply, struct error *error)
{
    if (json_member(reply, "missing")) {
        error_set(error, ERROR_NOT_FOUND, "%s", json_text(reply, "missing", ""));
        return OUTCOME_WAIT;
    }
    if (json_member(reply, "moved"))
        return OUTCOME_MOVED;
    if (json_member(reply, "consumer"))
        record_batch(sink, reply);
    if (json_member(reply, "failure")) {
        explain_failure(json_member(reply, "failure"), error);
        return OUTCOME_FAILED;
    }
    return json_is_true(reply, "empty") ? OUTCOME_EMPTY : OUTCOME_MORE;
}

/* Decides whether the next batch goes in bulk. `reply` is NULL after a failure. */
static void plan_bulk(struct sink *sink, const cJSON *reply, int64_t took_ms)
{
    if (sink->bulk_position == 0) {
        sink->bulk_wait -= sink->bulk_wait > 0;
    } else if (!reply || json_member(reply, "declined")) {
        log_debug("batch not delivered in bulk",
                  LOG_TEXT("reason", json_text(reply, "declined", "the call failed")));
        sink->bulk_backoff = time_min(2 * sink->bulk_backoff + 1, BULK_MAX_BACKOFF);
        sink->bulk_wait = sink->bulk_backoff;
    } else {
        sink->bulk_backoff = 0;
    }
    bool is_behind = json_integer(reply, "lag") >= BULK_MIN_LAG || json_member(reply, "moved");
    bool is_quick = took_ms < BULK_BATCH_MS && sink->max_tuples == LIMIT_SINK_BATCH_TUPLES;
    bool wanted = sink->config->into && is_behind && is_quick && sink->bulk_wait == 0;
    sink->bulk_position = wanted ? json_integer(reply, "position") : 0;
    if (!wanted)
        bulk_end(&sink->bulk);
}

static enum outcome run_batch(struct sink *sink, struct error *error)
{
    if (!sink->client && !(sink->client = client_open(&sink->config->store, error)))
        return error->kind == ERROR_UNAVAILABLE ? OUTCOME_WAIT : OUTCOME_FAILED;
    int64_t sent_ms = clock_now_ms();
    bool in_bulk = sink->bulk_position != 0;
    cJSON *request = make_request(sink);
    cJSON *reply =
        in_bulk ? bulk_deliver(&sink->bulk, &sink->client, request, sink->bulk_position, error)
                : client_call(sink->client, "sink_batch", request, LIMIT_SINK_BATCH_MS, error);
    int64_t took_ms = clock_now_ms() - sent_ms;

    /* A batch that is too much for a slow statement, or for the server's memory, would fail for
     * ever. So batches shrink after a failure, and grow only while they are quick. */
    if (!reply)
        sink->max_tuples = time_max(sink->max_tuples / 10, 1);
    else if (took_ms < LIMIT_SINK_BATCH_MS / 10)
        sink->max_tuples = time_min(sink->max_tuples * 2, LIMIT_SINK_BATCH_TUPLES);
    plan_bulk(sink, reply, took_ms);

    if (!reply) {
        client_close(sink->client);
        sink->client = NULL;
        /* If a failure in bulk lasts, the next batch meets it too. */
        bool may_pass =
            in_bulk || error->kind == ERROR_UNAVAILABLE || error->kind == ERROR_NOT_FOUND;
        return may_pass ? OUTCOME_WAIT : OUTCOME_FAILED;
    }
    enum outcome outcome = handle_reply(sink, reply, error);
    cJSON_Delete(reply);
    return outcome;
}

static bool follow(struct sink *sink, struct error *error)
{
    const struct sink_config *config = sink->config;
    for (int64_t pause_ms = 0; !*config->stop_wanted;) {
        enum outcome outcome = run_batch(sink, error);
        /* A job that is to end must not wait for a journal that may never be made. */
        if (outcome == OUTCOME_FAILED ||
            (outcome == OUTCOME_WAIT && error->kind == ERROR_NOT_FOUND && config->until_empty))
            return false;
        if (outcome == OUTCOME_EMPTY && config->until_empty)
            return true;
        if (outcome == OUTCOME_WAIT && strcmp(error->text, sink->reason.text) != 0) {
            sink->reason = *error;
            log_warn("waiting", LOG_TEXT("group", config->group), LOG_TEXT("reason", error->text));
        }
        pause_ms =
            outcome == OUTCOME_MORE ? 0 : time_min(2 * pause_ms + PAUSE_FIRST_MS, PAUSE_MAX_MS);
        (void)poll(NULL, 0, (int)pause_ms);
    }
    return true;
}

bool sink_run(const struct sink_config *config, struct error *error)
{
    CHECK(!config->into != !config->sql);
    struct sink sink = {
        .config = config,
        .max_tuples = LIMIT_SINK_BATCH_TUPLES,
        .size = LIMIT_SINK_BATCH_TUPLES,
        .told_fields = json_object(),
        .bulk = {.store = &config->store},
    };
    bool done = follow(&sink, error);
    if (sink.server[0])
        log_info("sink ended", LOG_TEXT("group", config->group),
                 LOG_NUMBER("delivered", sink.progress.delivered),
                 LOG_NUMBER("skipped", sink.progress.skipped),
                 LOG_NUMBER("lag", sink.progress.lag));
    bulk_end(&sink.bulk);
    cJSON_Delete(sink.told_fields);
    client_close(sink.client);
    return done;
}
