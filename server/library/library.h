/* What the parts of libpgbaton share. The contract is include/pgbaton/pgbaton.h. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <sys/queue.h>

#include <pgbaton/pgbaton.h>

#include "base/error.h"
#include "node/node.h"

enum library_setting {
    LIBRARY_DB,
    LIBRARY_SCHEMA,
    LIBRARY_PATH,
    LIBRARY_ID,
    LIBRARY_ADVERTISE,
    LIBRARY_SETTINGS,
};

struct pgbaton_node {
    char *settings[LIBRARY_SETTINGS];
    int64_t lease_ms;
    pgbaton_log_fn *log;
    void *log_user;

    struct node *inner; /* NULL until open */
    struct listener events;
    struct error error;
    struct error refusal;
    int epoll; /* watches the descriptor of `inner`, and `wake_fd` */
    int wake_fd;
    atomic_bool shut_down_asked;
    bool shutting_down;
    bool processing;

    LIST_HEAD(, pgbaton_service) services;
    pthread_mutex_t lock; /* protects `ended`, and what a service shares with other threads */
    TAILQ_HEAD(, pgbaton_service)
    ended; /* their work has ended, and the election does not know yet */

    TAILQ_HEAD(, pgbaton_listener) listeners;
    bool listeners_changed;
};

/* The result that stands for node->error. */
pgbaton_result library_failure(const pgbaton_node *node);

/* Finds or adds a group. Fills in node->error on failure, also if the node is not open. */
struct group *library_group(pgbaton_node *node, const char *name);

/* Makes the node's descriptor readable. Safe in a signal handler. */
void library_wake(const pgbaton_node *node);

/* For the node's thread, in service.c and candidate.c. */
void library_pass_ended_services(pgbaton_node *node);
void library_renew_services(pgbaton_node *node);
void library_free_services(pgbaton_node *node);
void library_tell_listeners(const struct group *group);
void library_update_listeners(pgbaton_node *node);
void library_free_listeners(pgbaton_node *node);
