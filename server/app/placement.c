/* The operations of operation.h that pin, forget and rebalance groups. */
#include "app/operation.h"

#include "base/check.h"
#include "base/clock.h"

/* Nobody is notified when there is room for more moves. */
#define REBALANCE_PAUSE_MS 25

static enum operation_step follow_pin(struct operation *operation, const cJSON *reply,
                                      struct error *error)
{
    operation->waiting = true;
    operation->function = "show_group";
    if (json_member(reply, "leader_id") ||
        (!json_member(reply, "main") && !json_member(reply, "guard")))
        return OPERATION_DONE;
    char why[ERROR_TEXT_SIZE];
    operation_why_no_leader(reply, why);
    error_set(error, ERROR_UNAVAILABLE, "%s", why);
    return OPERATION_WAIT;
}

struct operation operation_pin(const char *group, const char *to, int64_t for_ms,
                               int64_t timeout_ms)
{
    struct operation operation = operation_call("pin", "group", group);
    json_add_text(operation.request, "to", to);
    if (for_ms != 0)
        json_add_integer(operation.request, "for_ms", for_ms);
    operation.on_reply = follow_pin;
    operation.name = "the pin";
    operation.until_ms = clock_now_ms() + timeout_ms;
    return operation;
}

struct operation operation_unpin(const char *group)
{
    return operation_call("unpin", "group", group);
}

static enum operation_step follow_forget(struct operation *operation, const cJSON *reply,
                                         struct error *error)
{
    (void)operation;
    (void)error;
    return json_is_true(reply, "forgotten") ? OPERATION_DONE : OPERATION_NEXT;
}

struct operation operation_forget(const char *group, bool with_journal)
{
    struct operation operation = operation_call("forget", "group", group);
    json_add(operation.request, "journal", cJSON_CreateBool(with_journal));
    operation.on_reply = follow_forget;
    return operation;
}

static enum operation_step follow_rebalance(struct operation *operation, const cJSON *reply,
                                            struct error *error)
{
    const char *awaited = json_text(reply, "waits_for", NULL);
    const cJSON *next = json_member(reply, "next");
    if (!awaited && !next)
        return OPERATION_DONE;
    const cJSON *move = NULL;
    cJSON_ArrayForEach (move, json_member(reply, "moves"))
        CHECK(cJSON_AddItemToArray(operation->moves, cJSON_Duplicate(move, true)));
    int count = cJSON_GetArraySize(operation->moves);
    if (clock_now_ms() >= operation->until_ms) {
        error_set(error, ERROR_TIMEOUT, "timed out after %d move%s%s%s; run it again for the rest",
                  count, count == 1 ? "" : "s", awaited ? ": " : "", awaited ? awaited : "");
        return OPERATION_FAILED;
    }
    if (awaited) {
        error_set(error, ERROR_TIMEOUT, "%s; %d move%s so far", awaited, count,
                  count == 1 ? "" : "s");
        return OPERATION_WAIT;
    }
    cJSON_DeleteItemFromObjectCaseSensitive(operation->request, "from");
    json_add(operation->request, "from", cJSON_Duplicate(next, true));
    return OPERATION_NEXT;
}

struct operation operation_rebalance(bool dry_run, int64_t timeout_ms)
{
    struct operation operation = operation_call("rebalance", NULL, NULL);
    json_add(operation.request, "dry_run", cJSON_CreateBool(dry_run));
    operation.on_reply = follow_rebalance;
    operation.moves = check_alloc(cJSON_CreateArray());
    operation.pause_ms = REBALANCE_PAUSE_MS;
    operation.until_ms = clock_now_ms() + timeout_ms;
    return operation;
}
