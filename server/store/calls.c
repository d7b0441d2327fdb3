#include "store/calls.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "store/encoding.h"

/* Remembers whether anything could not be added, so that no call goes out incomplete. */
struct builder {
    bool failed;
    const char *encoding;
};

/* `name` is a literal, or NULL to append to an array. */
static cJSON *add(struct builder *builder, cJSON *parent, const char *name, cJSON *item)
{
    if (name ? cJSON_AddItemToObjectCS(parent, name, item) : cJSON_AddItemToArray(parent, item))
        return item;
    cJSON_Delete(item);
    builder->failed = true;
    return NULL;
}

/* cJSON would print a large integer with an exponent. */
static void add_integer(struct builder *builder, cJSON *parent, const char *name, int64_t value)
{
    char digits[sizeof "-9223372036854775808"];
    (void)snprintf(digits, sizeof digits, "%" PRId64, value);
    add(builder, parent, name, cJSON_CreateRaw(digits));
}

static void add_unless(struct builder *builder, cJSON *parent, const char *name, int64_t value,
                       int64_t absent)
{
    if (value != absent)
        add_integer(builder, parent, name, value);
}

static void add_text(struct builder *builder, cJSON *parent, const char *name, const char *text)
{
    if (text)
        add(builder, parent, name, cJSON_CreateStringReference(text));
}

static void add_label(struct builder *builder, cJSON *parent, const char *name, const char *text)
{
    cJSON *label = text ? add(builder, parent, name, cJSON_CreateString(text)) : NULL;
    if (label)
        encoding_fit(builder->encoding, label->valuestring);
}

/* Most groups of a node share their settings, so a claim gives only their place in a list. */
static int64_t place_settings(struct builder *builder, cJSON *list, const char *settings)
{
    int64_t place = 0;
    const cJSON *listed = NULL;
    cJSON_ArrayForEach (listed, list) {
        if (strcmp(listed->valuestring, settings) == 0)
            return place;
        place++;
    }
    add(builder, list, NULL, cJSON_CreateRaw(settings));
    return place;
}

static void add_claims(struct builder *builder, cJSON *request, const struct call *call)
{
    static const char *const standings[] = {
        [STANDING_LEAVING] = "leaving",
        [STANDING_FAILING] = "failing",
        [STANDING_READY] = "ready",
        [STANDING_INELIGIBLE] = "ineligible",
    };
    cJSON *settings = add(builder, request, "settings", cJSON_CreateArray());
    cJSON *claims = add(builder, request, "claims", cJSON_CreateArray());
    for (const struct claim *claim = call->claims; claim < call->claims + call->claim_count;
         claim++) {
        cJSON *item = add(builder, claims, NULL, cJSON_CreateObject());
        add_text(builder, item, "name", claim->name);
        add_text(builder, item, "standing", standings[claim->standing]);
        add_unless(builder, item, "priority", claim->priority, 0);
        add_unless(builder, item, "period_ms", claim->period_ms, 0);
        add_unless(builder, item, "feed_timeout_ms", claim->feed_timeout_ms, 0);
        add_unless(builder, item, "rebalance_after_ms", claim->rebalance_after_ms, 0);
        if (claim->settings)
            add_integer(builder, item, "settings",
                        place_settings(builder, settings, claim->settings));
        add_label(builder, item, "probes", claim->probes);
        add_unless(builder, item, "highest_epoch", claim->highest_epoch, 0);
        add_unless(builder, item, "fed_ms", claim->fed_ms, PROTOCOL_NONE);
        add_unless(builder, item, "idle_ms", claim->idle_ms, PROTOCOL_NONE);
        if (claim->reread)
            add(builder, item, "reread", cJSON_CreateTrue());
        if (claim->yield)
            add(builder, item, "yield", cJSON_CreateTrue());
        add_unless(builder, item, "free", claim->free, 0);
        add_text(builder, item, "reason", claim->reason);
        add_label(builder, item, "detail", claim->detail);
        add_text(builder, item, "mark", claim->mark);
        add_unless(builder, item, "behind_ms", claim->behind_ms, PROTOCOL_NONE);
        add_unless(builder, item, "stopped_ms", claim->stopped_ms, 0);
    }
    cJSON *listed = NULL;
    cJSON_ArrayForEach (listed, settings)
        encoding_fit(builder->encoding, listed->valuestring);
}

static void add_progress(struct builder *builder, cJSON *request, const struct progress *progress)
{
    cJSON *numbers = add(builder, request, "progress", cJSON_CreateArray());
    add_integer(builder, numbers, NULL, progress->offset_ms);
    for (size_t i = 0; i < progress->laggard_count; i++) {
        add_integer(builder, numbers, NULL, progress->laggards[i].name_hash);
        add_integer(builder, numbers, NULL, progress->laggards[i].offset_ms);
    }
}

static void add_sessions(struct builder *builder, cJSON *request, const char *name,
                         const int64_t *sessions, size_t count)
{
    cJSON *list = add(builder, request, name, cJSON_CreateArray());
    for (size_t i = 0; i < count; i++)
        add_integer(builder, list, NULL, sessions[i]);
}

const char *calls_function(const struct call *call)
{
    static const char *const functions[] = {
        [CALL_OPEN_SESSION] = "open_session",
        [CALL_BEAT] = "beat",
        [CALL_POLL] = "poll",
        [CALL_REPORT] = "report",
        [CALL_SETTLE] = "settle",
        [CALL_EXPIRE_SESSION] = "expire_session",
        [CALL_CLOSE_SESSION] = "close_session",
    };
    return functions[call->kind];
}

char *calls_encode(const struct call *call, const char *path, const char *host_name,
                   const char *encoding)
{
    struct builder builder = {.encoding = encoding};
    cJSON *request = cJSON_CreateObject();
    add_text(&builder, request, "path", path);
    add_integer(&builder, request, "session", call->session);
    add_integer(&builder, request, "call", call->number);
    add_integer(&builder, request, "server", call->server);
    add_integer(&builder, request, "seen", call->seen);
    add_integer(&builder, request, "lease_ms", call->lease_ms);
    add_sessions(&builder, request, "watch", call->watch, call->watch_count);
    add_unless(&builder, request, "below", call->below, 0);
    if (call->kind == CALL_OPEN_SESSION) {
        add_text(&builder, request, "id", call->id);
        add_label(&builder, request, "host", host_name);
        add_text(&builder, request, "url", call->url);
        add_text(&builder, request, "version", PGBATON_BUILD_VERSION);
        add_integer(&builder, request, "uptime_ms", call->uptime_ms);
        add_unless(&builder, request, "ride_out_ms", call->ride_out_ms, 0);
    }
    if (call->kind == CALL_BEAT && call->ride_out_ms > 0)
        add_sessions(&builder, request, "witnesses", call->witnesses.sessions,
                     call->witnesses.count);
    if (call->progress.known)
        add_progress(&builder, request, &call->progress);
    if (call->kind == CALL_REPORT)
        add_claims(&builder, request, call);
    if (call->stopping)
        add(&builder, request, "stopping", cJSON_CreateTrue());
    if (call->kind == CALL_EXPIRE_SESSION)
        add_integer(&builder, request, "beat", call->target_beat);
    add_unless(&builder, request, "quiet_ms", call->quiet_ms, PROTOCOL_NONE);
    add_unless(&builder, request, "target", call->target, 0);
    add_text(&builder, request, "reason", call->reason);
    add_text(&builder, request, "detail", call->detail);
    add_unless(&builder, request, "stopped_ms", call->stopped_ms, 0);
    if (call->brief)
        add(&builder, request, "brief", cJSON_CreateTrue());
    char *text = builder.failed ? NULL : cJSON_PrintUnformatted(request);
    cJSON_Delete(request);
    return text;
}
