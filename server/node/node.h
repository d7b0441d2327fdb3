/* A node: the elector joined to the store. Its caller's event loop drives it, on one thread. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include <cjson/cJSON.h>

#include "base/error.h"
#include "election/elector.h"
#include "node/query_queue.h"
#include "store/store.h"

struct node;

struct node_config {
    struct store_config store; /* a NULL schema is "pgbaton", a NULL path "" */
    const char *id;            /* NULL for the host name */
    const char *url;           /* or NULL */
    int64_t lease_ms;
    int64_t ride_out_ms; /* see struct elector_config */
    bool observe_all;
};

struct node_stats {
    bool db_up;
    int64_t reply_wall_ms; /* of the last reply while it was up, or 0 */
    uint64_t calls;
    uint64_t call_failures;
    uint64_t connects;
    uint64_t beats;
    int64_t last_beat_ms; /* how long the last beat took */
};

/* Checks and copies `config`, and begins to connect. */
struct node *node_new(const struct node_config *config, struct error *error);

/* Does not resign; see elector_shut_down(). Queries that still wait fail first. */
void node_free(struct node *node);

/* For groups, services, listeners and shutting down. Only the node calls its driver functions. */
struct elector *node_elector(const struct node *node);

/* See store_set_heir(). */
void node_set_heir(struct node *node, const struct heir *heir);

/* Fails if the database is known to be unable to store a group of that name. Before the first
 * connection every name passes, and such a group meets EVENT_REJECTED instead. */
bool node_check_group_name(const struct node *node, const char *name, struct error *error);

/* elector_group(), after that check. */
struct group *node_group(struct node *node, const char *name, struct error *error);

/* Call node_process() when the descriptor is readable or the timeout has passed. Ask for the
 * timeout anew before each wait: any call on a group or service can make it 0. */
int node_fd(const struct node *node);
int node_timeout_ms(const struct node *node);
void node_process(struct node *node);

struct node_stats node_stats(const struct node *node);

/* Why the database cannot be used; NULL while it can. */
const char *node_outage(const struct node *node);

/* Calls a function of sql/ when the election leaves the connection free; `function` is a literal.
 * Takes over `request`, an object or NULL, and adds "path" and "lease_ms". If it returns true,
 * `done` runs once, from node_process() or node_free(). Fails at once while the database is down,
 * and past LIMIT_QUERIES_WAITING. A query that finds no turn in time is ERROR_UNAVAILABLE. */
bool node_query(struct node *node, const char *function, cJSON *request, node_query_done *done,
                void *user, struct error *error);
