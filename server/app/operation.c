#include "app/operation.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"

#define FIRST_PAUSE_MS 25
#define LAST_PAUSE_MS 400

struct operation operation_call(const char *function, const char *field, const char *text)
{
    struct operation operation = {
        .function = function, .request = json_object(), .newest_epoch = INT64_MAX};
    if (text)
        json_add_text(operation.request, field, text);
    return operation;
}

struct operation operation_list_groups(struct group_page page)
{
    struct operation operation = operation_call("list_groups", "after", page.after);
    json_add_text(operation.request, "search", page.search);
    if (page.limit)
        json_add_integer(operation.request, "limit", page.limit);
    json_add_integer(operation.request, "skip", page.skip);
    json_add(operation.request, "leaderless", cJSON_CreateBool(page.leaderless));
    json_add(operation.request, "count", cJSON_CreateBool(page.count));
    return operation;
}

struct operation operation_show_group(const char *group)
{
    return operation_call("show_group", "group", group);
}

struct operation operation_show_leader(const char *group)
{
    return operation_call("show_leader", "group", group);
}

struct operation operation_history(const char *group)
{
    return operation_call("list_history", "group", group);
}

struct operation operation_nodes(void)
{
    return operation_call("list_nodes", NULL, NULL);
}

struct operation operation_preview_drain(const char *id)
{
    return operation_call("preview_drain", "id", id);
}

struct operation operation_find_journal(const char *group)
{
    return operation_call("find_journal", "group", group);
}

struct operation operation_list_journals(const char *after)
{
    return operation_call("list_journals", "after", after);
}

struct operation operation_old_snapshots(void)
{
    return operation_call("list_old_snapshots", NULL, NULL);
}

struct operation operation_remove_consumer(const char *group, const char *consumer)
{
    struct operation operation = operation_call("remove_consumer", "group", group);
    json_add_text(operation.request, "consumer", consumer);
    return operation;
}

/* The candidate that owns the guard, if its lease has run out; else NULL. */
static const cJSON *expired_guard(const cJSON *group)
{
    int64_t session = json_integer(json_member(group, "guard"), "session");
    const cJSON *candidate = NULL;
    cJSON_ArrayForEach (candidate, json_member(group, "candidates"))
        if (json_integer(candidate, "session") == session)
            return json_integer(candidate, "lease_left_ms") == 0 ? candidate : NULL;
    return NULL;
}

static const char *why_unable(const cJSON *candidates, const char *id)
{
    const cJSON *candidate = NULL;
    cJSON_ArrayForEach (candidate, candidates) {
        if (strcmp(json_text(candidate, "id", ""), id) == 0)
            return json_is_true(candidate, "drained")  ? "drained"
                   : !json_is_true(candidate, "ready") ? "not ready"
                                                       : "not renewing its lease";
    }
    return "not a candidate";
}

void operation_why_no_leader(const cJSON *group, char text[static ERROR_TEXT_SIZE])
{
    const cJSON *candidates = json_member(group, "candidates");
    const char *blocker = json_text(group, "blocked_by", NULL);
    const char *main = json_text(json_member(group, "main"), "id", NULL);
    const char *guard = json_text(json_member(group, "guard"), "id", NULL);
    const char *pin = json_text(json_member(group, "pin"), "to", NULL);
    const char *awaited =
        cJSON_GetStringValue(cJSON_GetArrayItem(json_member(group, "awaited"), 0));
    double quiet_s = (double)json_integer(group, "quiet_ms") / 1000;
    if (json_member(group, "leader_id") || !candidates)
        text[0] = '\0';
    else if (blocker)
        snprintf(text, ERROR_TEXT_SIZE, "blocked by a fenced transaction: %s", blocker);
    else if (guard && cJSON_GetArraySize(json_member(expired_guard(group), "witnesses")) > 0)
        snprintf(text, ERROR_TEXT_SIZE,
                 "%s may be riding out an outage; without its witnesses, this lasts its long lease",
                 guard);
    else if (guard && expired_guard(group))
        snprintf(text, ERROR_TEXT_SIZE, "the lease of %s has expired", guard);
    else if (guard)
        snprintf(text, ERROR_TEXT_SIZE, "%s is closing its services", guard);
    else if (quiet_s > 0)
        snprintf(text, ERROR_TEXT_SIZE, "the database is newly started; no leader for %.1fs",
                 quiet_s);
    else if (main)
        snprintf(text, ERROR_TEXT_SIZE, "%s is taking over", main);
    else if (awaited)
        snprintf(text, ERROR_TEXT_SIZE, "waiting for %s to return from an outage", awaited);
    else if (pin)
        snprintf(text, ERROR_TEXT_SIZE, "pinned to %s, which is %s", pin,
                 why_unable(candidates, pin));
    else
        snprintf(text, ERROR_TEXT_SIZE,
                 candidates->child ? "no candidate can lead" : "no candidates");
}

static enum operation_step follow_handover(struct operation *operation, const cJSON *reply,
                                           struct error *error)
{
    if (!operation->waiting) {
        operation->waiting = true;
        operation->function = "show_group";
        operation->moved = json_is_true(reply, "moved");
        operation->old_epoch = operation->moved ? json_integer(reply, "from_epoch") : 0;
        operation->old_session = operation->moved ? json_integer(reply, "from_session") : 0;
        const char *from = json_text(reply, "from", "");
        if (strcmp(from, json_text(reply, "to", "")) != 0)
            snprintf(operation->old_name, sizeof operation->old_name, "%s", from);
        return OPERATION_NEXT;
    }
    int64_t epoch = json_integer(reply, "leader_epoch");
    if (epoch <= operation->old_epoch || epoch > operation->newest_epoch) {
        char why[ERROR_TEXT_SIZE];
        operation_why_no_leader(reply, why);
        error_set(error, ERROR_UNAVAILABLE, "%s", why[0] ? why : "the old leader still leads");
        return OPERATION_WAIT;
    }
    const char *leader = json_text(reply, "leader_id", "");
    const char *to = json_text(operation->request, "to", leader);
    const cJSON *guard = json_member(reply, "guard");
    if (strcmp(leader, to) != 0) {
        error_set(error, ERROR_CONFLICT, "%s leads instead of %s; the history says why", leader,
                  to);
        return OPERATION_FAILED;
    }
    if (json_integer(guard, "session") == operation->old_session ||
        strcmp(leader, operation->old_name) == 0) {
        error_set(error, ERROR_CONFLICT, "the group came back to %s; the history says why", leader);
        return OPERATION_FAILED;
    }
    if (!cJSON_IsFalse(json_member(guard, "acknowledged")))
        return OPERATION_DONE;
    /* The acknowledgement comes with a beat, of which nobody is notified. */
    operation->pause_ms =
        time_min(time_max(2 * operation->pause_ms, FIRST_PAUSE_MS), LAST_PAUSE_MS);
    error_set(error, ERROR_UNAVAILABLE, "%s has the group, but has not begun to lead", leader);
    return OPERATION_WAIT;
}

struct operation operation_handover(const char *group, const char *to, int64_t if_epoch,
                                    int64_t timeout_ms)
{
    struct operation operation = operation_call("handover", "group", group);
    json_add_text(operation.request, "to", to);
    json_add_epoch(operation.request, "if_epoch", if_epoch);
    operation.on_reply = follow_handover;
    operation.name = "the handover";
    operation.until_ms = clock_now_ms() + timeout_ms;
    return operation;
}

struct operation operation_set_drained(const char *id, bool drained)
{
    struct operation operation = operation_call("drain", "id", id);
    json_add(operation.request, "drained", cJSON_CreateBool(drained));
    return operation;
}

void operation_name_closing(const cJSON *node, int64_t count, char text[static ERROR_TEXT_SIZE])
{
    const cJSON *name = NULL;
    text[0] = '\0';
    cJSON_ArrayForEach (name, json_member(node, "closing")) {
        size_t used = strlen(text);
        count--;
        snprintf(text + used, ERROR_TEXT_SIZE - used, "%s%s%s", used > 0 ? ", " : "",
                 cJSON_GetStringValue(name), count > 0 && !name->next ? ", ..." : "");
    }
}

static enum operation_step follow_drain(struct operation *operation, const cJSON *reply,
                                        struct error *error)
{
    const char *id = json_text(operation->request, "id", "");
    int64_t held = json_integer(reply, "guards_held");
    /* Without this field the function only looks. */
    cJSON_DeleteItemFromObjectCaseSensitive(operation->request, "drained");
    operation->waiting = true;
    if (!json_is_true(reply, "drained")) {
        error_set(error, ERROR_CONFLICT, "the drain of %s was undone before it finished", id);
        return OPERATION_FAILED;
    }
    if (held == 0)
        return OPERATION_DONE;
    char names[ERROR_TEXT_SIZE];
    operation_name_closing(reply, held, names);
    error_set(error, ERROR_UNAVAILABLE, "%s is still closing %" PRId64 " group%s%s%s", id, held,
              held == 1 ? "" : "s", names[0] ? ": " : "", names);
    return OPERATION_WAIT;
}

struct operation operation_drain(const char *id, int64_t timeout_ms)
{
    struct operation operation = operation_set_drained(id, true);
    operation.on_reply = follow_drain;
    operation.name = "the drain";
    operation.until_ms = clock_now_ms() + timeout_ms;
    return operation;
}

struct operation operation_once_check(const char *group, const char *key)
{
    struct operation operation = operation_call("once_check", "group", group);
    json_add_text(operation.request, "key", key);
    operation.waiting = true;
    operation.until_ms = TIME_NEVER;
    return operation;
}

struct operation operation_once_record(const char *group, const char *key, int64_t epoch,
                                       int64_t timeout_ms)
{
    struct operation operation = operation_once_check(group, key);
    operation.function = "once_record";
    json_add_integer(operation.request, "epoch", epoch);
    operation.until_ms = clock_now_ms() + timeout_ms;
    return operation;
}

/* A function refuses with {"error": KIND, "detail": TEXT}. */
static bool check_reply(const cJSON *reply, struct error *error)
{
    if (!cJSON_IsObject(reply))
        return error_set(error, ERROR_SYSTEM, "the database's reply is not a JSON object");
    const char *refusal = json_text(reply, "error", NULL);
    if (!refusal)
        return true;
    enum error_kind kind = strcmp(refusal, "not_found") == 0 ? ERROR_NOT_FOUND
                           : strcmp(refusal, "limit") == 0   ? ERROR_LIMIT
                                                             : ERROR_CONFLICT;
    return error_set(error, kind, "%s", json_text(reply, "detail", refusal));
}

enum operation_step operation_step(struct operation *operation, cJSON *reply, struct error *error)
{
    enum operation_step step = OPERATION_FAILED;
    if (reply && check_reply(reply, error))
        step = operation->on_reply ? operation->on_reply(operation, reply, error) : OPERATION_DONE;
    else if (!reply && operation->waiting &&
             (error->kind == ERROR_UNAVAILABLE || error->kind == ERROR_LIMIT))
        step = OPERATION_WAIT;
    if (step == OPERATION_DONE && operation->moves) {
        json_add(reply, "moves", operation->moves);
        operation->moves = NULL;
    }
    if (step != OPERATION_WAIT || clock_now_ms() < operation->until_ms)
        return step;
    if (operation->name)
        error_set(error, ERROR_TIMEOUT, "timed out, but %s goes on: %s", operation->name,
                  error->text);
    return OPERATION_FAILED;
}

void operation_free(struct operation *operation)
{
    cJSON_Delete(operation->request);
    cJSON_Delete(operation->moves);
    operation->request = operation->moves = NULL;
}
