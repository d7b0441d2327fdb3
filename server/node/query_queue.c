#include "node/query_queue.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/limits.h"

bool query_queue_add(struct query_queue *queue, struct node_query query, struct error *error)
{
    bool full = queue->count == LIMIT_QUERIES_WAITING;
    struct node_query *copy = !full && query.request ? malloc(sizeof *copy) : NULL;
    if (!copy) {
        free(query.request);
        if (!full)
            return error_memory(error);
        return error_set(error, ERROR_LIMIT, "%d requests are waiting for the database already",
                         LIMIT_QUERIES_WAITING);
    }
    *copy = query;
    STAILQ_INSERT_TAIL(&queue->list, copy, link);
    queue->count++;
    return true;
}

struct node_query *query_queue_take(struct query_queue *queue)
{
    struct node_query *query = STAILQ_FIRST(&queue->list);
    STAILQ_REMOVE_HEAD(&queue->list, link);
    queue->count--;
    return query;
}

int64_t query_queue_give_up_ms(const struct query_queue *queue)
{
    return queue->count > 0 ? STAILQ_FIRST(&queue->list)->give_up_ms : TIME_NEVER;
}

void query_finish(struct node_query *query, const char *reply, const struct error *error)
{
    query->done(query->user, reply, error);
    free(query->request);
    free(query);
}
