#include "sink/bulk.h"

#include <string.h>

#include "base/check.h"
#include "base/clock.h"
#include "log/log.h"
#include "sink/columns.h"
#include "store/client_bulk.h"
#include "json/json.h"

#define SECOND_MIN_BATCHES 3 /* that must be left for a second connection to be worth its login */
#define SECOND_RETRY_MS 60000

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
        int64_t tuples = (int64_t)columns->tuples;
        batch->last = first + tuples - 1;
        batch->is_far_behind =
            json_integer(head, "last") - batch->last >= SECOND_MIN_BATCHES * tuples;
        batch->request = check_alloc(cJSON_Duplicate(request, true));
        json_add_integer(batch->request, "server_id", json_integer(head, "server"));
        json_add_integer(batch->request, "after", after);
        json_add_integer(batch->request, "last", batch->last);
        json_add_integer(batch->request, "tuples", tuples);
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

/* That only costs speed. The cause may be a limit on connections, so it is not soon tried again. */
static void give_up_second(struct bulk *bulk, const struct error *error)
{
    log_info("going on without a second connection", LOG_TEXT("reason", error->text));
    bulk_end(bulk);
    bulk->second_retry_ms = clock_now_ms() + SECOND_RETRY_MS;
}

static void open_second(struct bulk *bulk)
{
    struct error error;
    if (!bulk->second && bulk->wants_second && clock_now_ms() >= bulk->second_retry_ms &&
        !(bulk->second = client_begin_open(bulk->store, &error)))
        give_up_second(bulk, &error);
}

static void stage_next(struct bulk *bulk, const struct client *inserting, const cJSON *request,
                       int64_t after)
{
    struct error error;
    enum client_state state = client_state(bulk->second, &error);
    if (state == CLIENT_OPEN) {
        client_keep_reading(bulk->second, inserting);
        if (!stage(bulk->second, request, after, &bulk->next, &error))
            state = CLIENT_FAILED;
        client_keep_reading(bulk->second, NULL);
    }
    if (state == CLIENT_FAILED)
        give_up_second(bulk, &error);
}

cJSON *bulk_deliver(struct bulk *bulk, struct client **client, cJSON *request, int64_t position,
                    struct error *error)
{
    open_second(bulk);
    struct staged_batch batch = bulk->next;
    bulk->next = (struct staged_batch){0};
    cJSON *reply = NULL;
    if (batch.request) {
        struct client *idle = *client;
        *client = bulk->second;
        bulk->second = idle;
    } else if (stage(*client, request, position, &batch, error) && !batch.request) {
        reply = json_object();
        json_add_text(reply, "declined", "there are no tuples that can be split");
    }
    if (batch.request &&
        client_begin_call(*client, "sink_columns", batch.request, LIMIT_SINK_BATCH_MS, error)) {
        if (bulk->second)
            stage_next(bulk, *client, request, batch.last);
        reply = client_end_call(*client, LIMIT_SINK_BATCH_MS, error);
    }
    if (json_member(reply, "delivered"))
        bulk->wants_second = batch.is_far_behind;
    else
        bulk_end(bulk);
    cJSON_Delete(request);
    return reply;
}

void bulk_end(struct bulk *bulk)
{
    forget(&bulk->next);
    client_close(bulk->second);
    bulk->second = NULL;
    bulk->wants_second = false;
}
