#include "library/library.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/check.h"
#include "base/limits.h"

#define DEFAULT_LEASE_MS 10000

static const char *const setting_names[LIBRARY_SETTINGS] = {
    [LIBRARY_DB] = "db", [LIBRARY_SCHEMA] = "schema",       [LIBRARY_PATH] = "path",
    [LIBRARY_ID] = "id", [LIBRARY_ADVERTISE] = "advertise",
};

const char *pgbaton_version(void)
{
    return PGBATON_BUILD_VERSION;
}

const char *pgbaton_last_error(const pgbaton_node *node)
{
    return node->error.text;
}

pgbaton_result library_failure(const pgbaton_node *node)
{
    switch (node->error.kind) {
    case ERROR_INVALID:
        return PGBATON_INVALID;
    case ERROR_CONFLICT:
        return PGBATON_CONFLICT;
    case ERROR_LIMIT:
        return PGBATON_LIMIT;
    case ERROR_REFUSED:
        return PGBATON_REFUSED;
    case ERROR_MEMORY:
        return PGBATON_NO_MEMORY;
    default:
        return PGBATON_SYSTEM;
    }
}

static bool check_open(pgbaton_node *node, bool wanted)
{
    return (node->inner != NULL) == wanted ||
           error_set(&node->error, ERROR_INVALID,
                     wanted ? "the node is not open" : "the node is open already");
}

struct group *library_group(pgbaton_node *node, const char *name)
{
    if (!check_open(node, true))
        return NULL;
    return node_group(node->inner, name ? name : "", &node->error);
}

static bool watch(const pgbaton_node *node, int fd)
{
    return epoll_ctl(node->epoll, EPOLL_CTL_ADD, fd, &(struct epoll_event){.events = EPOLLIN}) == 0;
}

pgbaton_node *pgbaton_new(void)
{
    pgbaton_node *node = malloc(sizeof *node);
    if (!node)
        return NULL;
    *node = (pgbaton_node){
        .lease_ms = DEFAULT_LEASE_MS,
        .epoll = epoll_create1(EPOLL_CLOEXEC),
        .wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
        .lock = PTHREAD_MUTEX_INITIALIZER,
    };
    LIST_INIT(&node->services);
    TAILQ_INIT(&node->ended);
    TAILQ_INIT(&node->listeners);
    if (!watch(node, node->wake_fd)) {
        pgbaton_close(node);
        return NULL;
    }
    return node;
}

pgbaton_result pgbaton_set(pgbaton_node *node, const char *setting, const char *value)
{
    if (!check_open(node, false))
        return library_failure(node);
    for (size_t i = 0; setting && i < LIBRARY_SETTINGS; i++) {
        if (strcmp(setting, setting_names[i]) != 0)
            continue;
        bool given = value && value[0] != '\0';
        char *copy = given ? strdup(value) : NULL;
        if (given && !copy) {
            error_memory(&node->error);
            return library_failure(node);
        }
        free(node->settings[i]);
        node->settings[i] = copy;
        return PGBATON_OK;
    }
    /* Not quoted: with the arguments swapped it would be a URI, password and all. */
    error_set(&node->error, ERROR_INVALID, "the setting must be db, schema, path, id or advertise");
    return library_failure(node);
}

pgbaton_result pgbaton_set_lease_ms(pgbaton_node *node, int64_t lease_ms)
{
    if (!check_open(node, false) || !elector_check_lease(lease_ms, &node->error))
        return library_failure(node);
    node->lease_ms = lease_ms;
    return PGBATON_OK;
}

void pgbaton_set_log(pgbaton_node *node, pgbaton_log_fn *log, void *user)
{
    node->log = log;
    node->log_user = user;
}

static void log_event(const pgbaton_node *node, const struct event *event)
{
    static const char *const phrases[] = {
        [EVENT_BLOCKED] = "a fenced transaction holds up the election",
        [EVENT_SESSION_LOST] = "session lost",
        [EVENT_NEW_SERVER] = "the database has restarted or failed over",
        [EVENT_DB_LOCKED] = "a lock holds up the election",
        [EVENT_DB_WARNING] = "schema installed with a warning",
        [EVENT_REJECTED] = "turned down by the database",
        [EVENT_DB_UP] = "database is up",
        [EVENT_DB_DOWN] = "database is down",
        [EVENT_FATAL] = "the database refuses",
    };
    if (!node->log || event->kind >= COUNT_OF(phrases) || !phrases[event->kind])
        return;
    char line[LIMIT_NAME_BYTES + 2 * ERROR_TEXT_SIZE];
    (void)snprintf(line, sizeof line, "%s%s%s%s%s", event->group ? group_name(event->group) : "",
                   event->group ? ": " : "", phrases[event->kind], event->text ? ": " : "",
                   event->text ? event->text : "");
    node->log(line, node->log_user);
}

static void on_event(void *user, const struct event *event)
{
    pgbaton_node *node = user;
    if (event->kind == EVENT_RENEWED)
        library_renew_services(node);
    else if (event->kind == EVENT_STATUS)
        library_tell_listeners(event->group);
    else if (event->kind == EVENT_FATAL)
        error_set(&node->refusal, ERROR_REFUSED, "%s", event->text);
    log_event(node, event);
}

pgbaton_result pgbaton_open(pgbaton_node *node)
{
    if (!check_open(node, false))
        return library_failure(node);
    const struct node_config config = {
        .store = {.db = node->settings[LIBRARY_DB],
                  .schema = node->settings[LIBRARY_SCHEMA],
                  .path = node->settings[LIBRARY_PATH]},
        .id = node->settings[LIBRARY_ID],
        .url = node->settings[LIBRARY_ADVERTISE],
        .lease_ms = node->lease_ms,
    };
    struct node *inner = node_new(&config, &node->error);
    if (!inner)
        return library_failure(node);
    if (!watch(node, node_fd(inner))) {
        error_set(&node->error, ERROR_SYSTEM, "cannot watch the connection: %s", strerror(errno));
        node_free(inner);
        return library_failure(node);
    }
    node->inner = inner;
    node->events = (struct listener){.on_event = on_event, .user = node};
    elector_listen(node_elector(inner), &node->events);
    return PGBATON_OK;
}

int pgbaton_fd(const pgbaton_node *node)
{
    return node->epoll;
}

int pgbaton_timeout_ms(const pgbaton_node *node)
{
    return node->inner ? node_timeout_ms(node->inner) : 0;
}

void library_wake(const pgbaton_node *node)
{
    int saved = errno;
    (void)eventfd_write(node->wake_fd, 1);
    errno = saved;
}

void pgbaton_shut_down(pgbaton_node *node)
{
    node->shut_down_asked = true;
    library_wake(node);
}

pgbaton_result pgbaton_process(pgbaton_node *node)
{
    if (!check_open(node, true))
        return library_failure(node);
    if (node->processing) {
        error_set(&node->error, ERROR_INVALID, "a callback must not drive its own node");
        return library_failure(node);
    }
    struct elector *elector = node_elector(node->inner);
    eventfd_t wakes = 0;
    (void)eventfd_read(node->wake_fd, &wakes);
    if (node->shut_down_asked && !node->shutting_down) {
        node->shutting_down = true;
        elector_shut_down(elector);
    }
    node->processing = true;
    library_pass_ended_services(node);
    node_process(node->inner);
    library_update_listeners(node);
    node->processing = false;

    if (node->refusal.kind != ERROR_NONE) {
        node->error = node->refusal;
        return library_failure(node);
    }
    return node->shutting_down && elector_is_done(elector) ? PGBATON_DONE : PGBATON_OK;
}

pgbaton_result pgbaton_run(pgbaton_node *node)
{
    pgbaton_result result = pgbaton_process(node);
    for (; result == PGBATON_OK; result = pgbaton_process(node))
        (void)poll(&(struct pollfd){.fd = node->epoll, .events = POLLIN}, 1,
                   pgbaton_timeout_ms(node));
    return result == PGBATON_DONE ? PGBATON_OK : result;
}

void pgbaton_close(pgbaton_node *node)
{
    if (!node)
        return;
    CHECK(!node->processing);
    if (node->inner) {
        pgbaton_shut_down(node);
        (void)pgbaton_run(node);
        node_free(node->inner);
    }
    library_free_services(node);
    library_free_listeners(node);
    for (size_t i = 0; i < LIBRARY_SETTINGS; i++)
        free(node->settings[i]);
    (void)close(node->epoll);
    (void)close(node->wake_fd);
    (void)pthread_mutex_destroy(&node->lock);
    free(node);
}
