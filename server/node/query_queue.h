/* The queries that wait for the node's connection, oldest first. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/queue.h>

#include "base/error.h"

/* Exactly one of `reply` (JSON text, perhaps "null") and `error` is set, and lasts until `done`
 * returns. */
typedef void node_query_done(void *user, const char *reply, const struct error *error);

struct node_query {
    STAILQ_ENTRY(node_query) link;
    const char *function;
    char *request;
    int64_t give_up_ms; /* if it has not been sent by then */
    node_query_done *done;
    void *user;
};

/* Start it with STAILQ_INIT() of `list`. */
struct query_queue {
    STAILQ_HEAD(, node_query) list;
    size_t count;
};

/* Copies `query` and takes over its request, also on failure. A NULL request is out of memory. */
bool query_queue_add(struct query_queue *queue, struct node_query query, struct error *error);

/* Removes the oldest query, of which there must be one. The caller passes it to query_finish(). */
struct node_query *query_queue_take(struct query_queue *queue);

/* When the oldest query gives up; TIME_NEVER if there is none. */
int64_t query_queue_give_up_ms(const struct query_queue *queue);

/* Runs the query's callback, and frees it. */
void query_finish(struct node_query *query, const char *reply, const struct error *error);
