#include "sink/bulk.h"

#include <string.h>

#include "base/check.h"
#include "base/clock.h"
#include "log/log.h"
#include "sink/columns.h"
#include "store/client_bulk.h"
#include "json/json.h"

#define SECOND_MIN_BATCHES 2 /* that must be left for a second connection to be worth its login */
#define SECOND_RETRY_MS 600000

static void forget(struct staged_batch *batch)
{
    cJSON_Delete(batch->request);
    *batch = (struct staged_batch){0};
}

/* Splits a reply of read_journal(). Returns false if it has no tuples that can be split. */
static bool split(const char *text, const cJSON *request, int64_t after, struct columns *columns,
                  struct staged_batch *batch)
{
    const char *newline = strchr(text, '\n');
    cJSON *head = newline ? cJSON_ParseWithLength(text, (size_t)(newline - text)) : NULL;
    int64_t first = json_integer(head, "first");
    bool has_tuples = first > 0 && json_integer(head, "position") == after;
    for (; has_tuples && newline && first <= after; first++)
        newline = strchr(newline + 1, '\n');
    bool is_split = has_tuples && newline && columns_split(columns, newline + 1);
    if (is_split) {
        batch->after = after;
        batch->last = first + (int64_t)columns->tuples - 1;
        batch->left = json_integer(head, "last") - batch->last;
        batch->request = check_alloc(cJSON_Duplicate(request, true));
        json_add_integer(batch->request, "server_id", json_integer(head, "server"));
        json_add_integer(batch->request, "after", after);
        json_add_integer(batch->request, "last", batch->last);
        json_add_integer(batch->request, "tuples", (int64_t)columns->tuples);
        json_add(batch->request, "fields", cJSON_Duplicate(columns->fields, true));
    }
    cJSON_Delete(head);
    return is_split;
}

/* Returns false if the connection has failed. It stages nothing if nothing can be split. */
static bool stage(struct client *client, const cJSON *request, int64_t after,
                  struct staged_batch *batch, struct error *error)
{
    cJSON *read = check_alloc(cJSON_Duplicate(request, true));
    json_add_integer(read, "position", after);
    const char *text = client_call_for_text(client, "sink_read", read, LIMIT_SINK_BATCH_MS, error);
    struct columns columns = {0};
    if (!text || !split(text, request, after, &columns, batch))
        return text != NULL;
    bool sent =
        client_send_arrays(client, columns.arrays, columns.count, LIMIT_SINK_BATCH_MS, error);
    columns_clear(&columns);
    if (!sent)
        forget(batch);
    return sent;
}

/* A failure here only costs speed. It may be a limit on connections, so it is not soon repeated. */
static void stage_next(struct bulk *bulk, const cJSON *request, const struct staged_batch *current)
{
    struct error error = {0};
    if (!bulk->second) {
        if (current->left < SECOND_MIN_BATCHES * (current->last - current->after) ||
            clock_now_ms() < bulk->second_retry_ms)
            return;
        bulk->second = client_open(bulk->store, &error);
    }
    if (bulk->second && stage(bulk->second, request, current->last, &bulk->next, &error))
        return;
    log_info("going on without a second connection", LOG_TEXT("reason", error.text));
    bulk_end(bulk);
    bulk->second_retry_ms = clock_now_ms() + SECOND_RETRY_MS;
}

/* Makes `*client` the connection on which the batch after `position` is staged. */
static bool take_batch(struct bulk *bulk, struct client **client, const cJSON *request,
                       int64_t position, struct staged_batch *batch, struct error *error)
{
    if (bulk->next.request && bulk->next.after == position) {
        struct client *idle = *client;
        *client = bulk->second;
        bulk->second = idle;
        *batch = bulk->next;
        bulk->next = (struct staged_batch){0};
        return true;
    }
    if (bulk->next.request && !client_drop_arrays(bulk->second, LIMIT_SINK_BATCH_MS, error))
        return false;
    forget(&bulk->next);
    return stage(*client, request, position, batch, error);
}

cJSON *bulk_deliver(struct bulk *bulk, struct client **client, cJSON *request, int64_t position,
                    struct error *error)
{
    struct staged_batch batch = {0};
    cJSON *reply = NULL;
    bool connected = take_batch(bulk, client, request, position, &batch, error);
    if (batch.request) {
        /* The call carries its commit, so the second connection can wait for a pooler's only
         * backend. Its answer is then there to be read, however long that took. */
        if (client_begin_call(*client, "sink_columns", batch.request, LIMIT_SINK_BATCH_MS, error)) {
            stage_next(bulk, request, &batch);
            reply = client_end_call(*client, LIMIT_SINK_BATCH_MS, error);
        }
    } else if (connected) {
        reply = json_object();
        json_add_text(reply, "declined", "there are no tuples that can be split");
    }
    cJSON_Delete(request);
    return reply;
}

void bulk_end(struct bulk *bulk)
{
    forget(&bulk->next);
    client_close(bulk->second);
    bulk->second = NULL;
}
