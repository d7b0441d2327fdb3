#include "sink/bulk.h"

#include <stdlib.h>
#include <string.h>

#include "base/check.h"
#include "base/clock.h"
#include "store/client_bulk.h"
#include "json/json.h"

/* Returns what read_journal() does, for the caller to free. */
static char *read_after(struct client *client, const cJSON *request, int64_t position,
                        struct error *error)
{
    cJSON *read = check_alloc(cJSON_Duplicate(request, true));
    json_add_integer(read, "position", position);
    const char *text = client_call_for_text(client, "sink_read", read, LIMIT_SINK_BATCH_MS, error);
    return text ? check_alloc(strdup(text)) : NULL;
}

/* Leaves `bulk` empty if `text` has no tuples that can be split. */
static void split(struct bulk *bulk, const char *text, int64_t after)
{
    bulk_clear(bulk);
    const char *newline = strchr(text, '\n');
    cJSON *head = newline ? cJSON_ParseWithLength(text, (size_t)(newline - text)) : NULL;
    int64_t first = json_integer(head, "first");
    if (first > 0 && json_integer(head, "position") == after) {
        for (; newline && first <= after; first++)
            newline = strchr(newline + 1, '\n');
        if (newline && columns_split(&bulk->columns, newline + 1)) {
            bulk->server = json_integer(head, "server");
            bulk->after = after;
            bulk->last = first + (int64_t)bulk->columns.tuples - 1;
        }
    }
    cJSON_Delete(head);
}

static cJSON *write_batch(struct bulk *bulk, struct client *client, const cJSON *request,
                          struct error *error)
{
    char *next = read_after(client, request, bulk->last, error);
    if (!next)
        return NULL;
    cJSON *write = check_alloc(cJSON_Duplicate(request, true));
    json_add_integer(write, "server_id", bulk->server);
    json_add_integer(write, "after", bulk->after);
    json_add_integer(write, "last", bulk->last);
    json_add_integer(write, "tuples", (int64_t)bulk->columns.tuples);
    json_add(write, "fields", cJSON_Duplicate(bulk->columns.fields, true));

    int64_t deadline_ms = clock_now_ms() + LIMIT_SINK_BATCH_MS;
    bool begun = client_begin_call(client, "sink_columns", write, bulk->columns.arrays,
                                   bulk->columns.count, deadline_ms, error);
    if (begun)
        split(bulk, next, bulk->last);
    free(next);
    return begun ? client_end_call(client, deadline_ms, error) : NULL;
}

cJSON *bulk_deliver(struct bulk *bulk, struct client *client, cJSON *request, int64_t position,
                    struct error *error)
{
    bool connected = true;
    if (bulk->columns.tuples == 0 || bulk->after != position) {
        char *text = read_after(client, request, position, error);
        connected = text != NULL;
        split(bulk, connected ? text : "", position);
        free(text);
    }
    cJSON *reply = NULL;
    if (bulk->columns.tuples > 0) {
        reply = write_batch(bulk, client, request, error);
    } else if (connected) {
        reply = json_object();
        json_add_text(reply, "declined", "there are no tuples that can be split");
    }
    if (!json_member(reply, "delivered"))
        bulk_clear(bulk);
    cJSON_Delete(request);
    return reply;
}

void bulk_clear(struct bulk *bulk)
{
    columns_clear(&bulk->columns);
    *bulk = (struct bulk){0};
}
