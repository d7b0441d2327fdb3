/* libpgbaton: leader election and singleton services on PostgreSQL.
 *
 *     pgbaton_node *node = pgbaton_new();
 *     pgbaton_set(node, "db", "postgres://app@db.example.com/app");
 *     pgbaton_open(node);
 *     pgbaton_service_add(node, "billing", "invoices", start, stop, NULL, NULL);
 *     pgbaton_run(node);
 *     pgbaton_close(node);
 *
 * The library keeps no global state, installs no signal handler and prints nothing. Use a node from
 * one thread at a time, except where a function says otherwise, and not in the child of a fork().
 * Callbacks run inside pgbaton_process(), pgbaton_run() and pgbaton_close(), and may call any
 * function but those three. They must not block: while one runs, the lease is not renewed.
 *
 * Strings that you pass are copied. A name is 1 to 200 bytes of UTF-8 without '/' or control
 * characters. */
#ifndef PGBATON_PGBATON_H
#define PGBATON_PGBATON_H

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define PGBATON_API __attribute__((visibility("default")))

typedef struct pgbaton_node pgbaton_node;
typedef struct pgbaton_service pgbaton_service;
typedef struct pgbaton_listener pgbaton_listener;

/* Errors are negative, and pgbaton_last_error() names their cause. Later versions may add some. */
typedef enum pgbaton_result {
    PGBATON_OK = 0,
    PGBATON_DONE = 1,      /* from pgbaton_process(): the node has shut down */
    PGBATON_INVALID = -1,  /* a bad argument, or a call at the wrong time */
    PGBATON_CONFLICT = -2, /* the name is in use */
    PGBATON_LIMIT = -3,    /* too many groups or services */
    PGBATON_REFUSED = -4,  /* the database said no at first start: password, rights, schema */
    PGBATON_NO_MEMORY = -5,
    PGBATON_SYSTEM = -6
} pgbaton_result;

/* The version of the library in use, such as "0.1.0". */
PGBATON_API const char *pgbaton_version(void);

/* ---- The node ---- */

/* A node that is not yet open, or NULL if memory or descriptors have run out. */
PGBATON_API pgbaton_node *pgbaton_new(void);

/* Before pgbaton_open(). A NULL or empty `value` restores the default.
 *
 *     "db"         URI or conninfo                            libpq's PG* variables
 *     "schema"     installed at first start if need be        "pgbaton"
 *     "path"       namespace of the groups                    ""
 *     "id"         this node's name                           the host name
 *     "advertise"  a URL that others see while it leads       none */
PGBATON_API pgbaton_result pgbaton_set(pgbaton_node *node, const char *setting, const char *value);

/* Before pgbaton_open(). From 500 to 3600000; the default is 10000. */
PGBATON_API pgbaton_result pgbaton_set_lease_ms(pgbaton_node *node, int64_t lease_ms);

/* Receives one line for each trouble with the database, and for its end. It holds no password. */
typedef void pgbaton_log_fn(const char *message, void *user);
PGBATON_API void pgbaton_set_log(pgbaton_node *node, pgbaton_log_fn *log, void *user);

/* Checks the settings and begins to connect, without waiting. A database that does not answer is
 * tried for ever. Everything below needs an open node, except the last two of this part. */
PGBATON_API pgbaton_result pgbaton_open(pgbaton_node *node);

/* For your own loop: call pgbaton_process() when the descriptor is readable or the timeout has
 * passed. The descriptor never changes; ask for the timeout before each wait. */
PGBATON_API int pgbaton_fd(const pgbaton_node *node);
PGBATON_API int pgbaton_timeout_ms(const pgbaton_node *node);

/* Never blocks. Go on calling it for as long as it returns PGBATON_OK. */
PGBATON_API pgbaton_result pgbaton_process(pgbaton_node *node);

/* That loop, ready made. Returns PGBATON_OK once the node has shut down, or an error. */
PGBATON_API pgbaton_result pgbaton_run(pgbaton_node *node);

/* Asks the node to stop its services and resign. Safe from any thread and in a signal handler. */
PGBATON_API void pgbaton_shut_down(pgbaton_node *node);

/* Shuts down, waits until every service has closed, and frees the node with all its handles. If
 * your own loop completes a stop, call pgbaton_shut_down() and wait for PGBATON_DONE first. NULL is
 * fine. */
PGBATON_API void pgbaton_close(pgbaton_node *node);

/* The cause of the last error. It lasts until the next call on the node. */
PGBATON_API const char *pgbaton_last_error(const pgbaton_node *node);

/* ---- Singleton services ---- */

/* Begin the work. `epoch` is higher than that of any earlier leader; give it to pgbaton.fence(). */
typedef void pgbaton_start_fn(pgbaton_service *service, int64_t epoch, void *user);

/* End the work, then call pgbaton_service_closed(), here or later. No other node starts before
 * that, as long as the lease is renewed; see pgbaton_service_time_left_ms(). */
typedef void pgbaton_stop_fn(pgbaton_service *service, void *user);

/* Registers a service, which runs whenever this node leads `group`. The first one makes the node a
 * candidate. The handle goes to `service`, unless that is NULL. */
PGBATON_API pgbaton_result pgbaton_service_add(pgbaton_node *node, const char *group,
                                               const char *name, pgbaton_start_fn *on_start,
                                               pgbaton_stop_fn *on_stop, void *user,
                                               pgbaton_service **service);

/* Unregisters it. One that has started is stopped as usual, and its handle lasts until you report
 * it closed or failed; any other handle is gone at once. With the last service of a group the node
 * leaves it, unless it has called pgbaton_join(). */
PGBATON_API void pgbaton_service_remove(pgbaton_service *service);

/* Answer each start with one of these two. Both are safe from any thread.
 *
 * "Failed" says that the work has ended without being told to, or could not begin: the node stops
 * the group's other services, yields, and backs off. `detail` (or NULL) goes into the history. */
PGBATON_API void pgbaton_service_closed(pgbaton_service *service);
PGBATON_API void pgbaton_service_failed(pgbaton_service *service, const char *detail);

/* For how much longer the work may run unless the lease is renewed; 0 if it must not. Nothing kills
 * work that overruns, so ask before each step that must not happen twice. It reads the clock, so it
 * is right even while the node's loop is stuck. Safe from any thread. */
PGBATON_API int64_t pgbaton_service_time_left_ms(const pgbaton_service *service);

/* ---- Plain candidates ---- */

/* Makes the node a candidate, with or without services. */
PGBATON_API pgbaton_result pgbaton_join(pgbaton_node *node, const char *group);

/* Resigns and stops being a candidate. Services stop and stay registered, until pgbaton_join(). */
PGBATON_API pgbaton_result pgbaton_leave(pgbaton_node *node, const char *group);

/* The candidate with the highest priority gets a vacancy. The default is 0. The node remembers
 * any other, also after leaving, so set it back to 0 for a group that will not be used again. */
PGBATON_API pgbaton_result pgbaton_set_priority(pgbaton_node *node, const char *group,
                                                int32_t priority);

/* The epoch in which this node leads `group` at this moment, or 0. */
PGBATON_API int64_t pgbaton_epoch(const pgbaton_node *node, const char *group);

/* Made only by the library, and valid during the callback. Later versions may add fields. */
typedef struct pgbaton_ownership {
    const char *group;
    bool was_owner;        /* `is_owner` of this listener's last call */
    bool is_owner;         /* this node leads */
    bool has_owner;        /* some node does, as far as this one knows */
    bool in_jeopardy;      /* this node leads, but its last renewal failed */
    int64_t epoch;         /* 0 unless `is_owner` */
    const char *owner_id;  /* NULL unless `has_owner` */
    const char *owner_url; /* NULL too if the owner advertises none */
    int64_t owner_epoch;   /* 0 unless `has_owner` */
} pgbaton_ownership;

typedef void pgbaton_ownership_fn(const pgbaton_ownership *ownership, void *user);

/* Calls `on_change` with the present state from the next pgbaton_process(), and then on each
 * change. Listening does not make the node a candidate. Nobody waits for a listener: work that
 * takes time to stop must be a service. The handle goes to `listener`, unless that is NULL. */
PGBATON_API pgbaton_result pgbaton_listener_add(pgbaton_node *node, const char *group,
                                                pgbaton_ownership_fn *on_change, void *user,
                                                pgbaton_listener **listener);

/* The listener is not called again, and its handle is gone. */
PGBATON_API void pgbaton_listener_remove(pgbaton_listener *listener);

#ifdef __cplusplus
}
#endif

#endif
