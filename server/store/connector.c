#include "store/connector.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/queue.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/thread.h"
#include "store/pg_login.h"

#define MAX_ATTEMPTS 6
#define MAX_THREADS_PER_HOST 24 /* including cancelled ones that hang in a name lookup */

struct attempt {
    uint64_t id;
    connector_prepare *prepare;
    size_t hosts_started;
    size_t hosts_failed;
    size_t hosts_refused;
    bool writer_refused; /* then the other hosts can only be standbys */
    int64_t next_host_ms;
    struct error error; /* of all hosts that have failed */
};

/* A thread that tries one host for one attempt. It stays on the list until it has been joined. */
struct helper {
    STAILQ_ENTRY(helper) entry;
    struct connector *connector;
    uint64_t attempt_id;
    size_t host;
    connector_prepare *prepare;
    pthread_t thread;
    int cancel_fd;
    _Atomic int64_t deadline_ms;
    _Atomic bool resolved; /* these three change only under the connector's lock */
    _Atomic bool ended;
    bool cancelled;
    struct pg_connection *connection; /* these three belong to the thread until it has ended */
    bool logged_in;
    struct error error;
};

struct connector {
    struct target *target;
    int64_t timeout_ms;
    int stagger_ms;
    int wake_fd; /* readable when a helper has ended that was not cancelled */
    pthread_mutex_t lock;
    _Atomic size_t references; /* the owner and each thread, which may outlive the owner */
    STAILQ_HEAD(, helper) helpers;
    size_t first_host;
    uint64_t last_attempt_id;
    size_t attempt_count;
    struct attempt attempts[MAX_ATTEMPTS]; /* oldest first */
};

static void release(struct connector *connector)
{
    if (--connector->references > 0)
        return;
    for (struct helper *helper; (helper = STAILQ_FIRST(&connector->helpers)) != NULL; free(helper))
        STAILQ_REMOVE_HEAD(&connector->helpers, entry);
    pthread_mutex_destroy(&connector->lock);
    close(connector->wake_fd);
    target_free(connector->target);
    free(connector);
}

/* A helper needs its descriptors until it has both ended and been cancelled, in either order. */
static void close_if_unused(struct helper *helper)
{
    if (helper->ended && helper->cancelled) {
        pg_connection_close(helper->connection);
        close(helper->cancel_fd);
    }
}

static void *run_helper(void *argument)
{
    struct helper *helper = argument;
    struct connector *connector = helper->connector;
    const struct target *target = connector->target;
    const struct db_host *host = &target->hosts[helper->host];
    struct addresses addresses;
    bool found = target_resolve(host, &addresses, &helper->error);

    pthread_mutex_lock(&connector->lock);
    helper->resolved = found && !helper->cancelled;
    pthread_mutex_unlock(&connector->lock);
    if (helper->resolved) {
        helper->connection = pg_login(target, host, &addresses, connector->stagger_ms,
                                      helper->cancel_fd, &helper->error);
    }
    helper->logged_in = helper->connection != NULL;
    if (helper->logged_in && helper->prepare != NULL &&
        !helper->prepare(helper->connection, target, &helper->deadline_ms, &helper->error)) {
        pg_connection_close(helper->connection);
        helper->connection = NULL;
    }

    pthread_mutex_lock(&connector->lock);
    helper->ended = true;
    if (!helper->cancelled)
        (void)eventfd_write(connector->wake_fd, 1);
    close_if_unused(helper);
    pthread_mutex_unlock(&connector->lock);
    release(connector);
    return NULL;
}

static void cancel_helper(struct helper *helper)
{
    pthread_mutex_lock(&helper->connector->lock);
    helper->cancelled = true;
    (void)eventfd_write(helper->cancel_fd, 1);
    close_if_unused(helper);
    pthread_mutex_unlock(&helper->connector->lock);
}

static void join_unused_helpers(struct connector *connector)
{
    for (struct helper *helper = STAILQ_FIRST(&connector->helpers), *next; helper != NULL;
         helper = next) {
        next = STAILQ_NEXT(helper, entry);
        if (helper->cancelled && helper->ended) {
            pthread_join(helper->thread, NULL);
            STAILQ_REMOVE(&connector->helpers, helper, helper, entry);
            free(helper);
        }
    }
}

static bool start_helper(struct connector *connector, const struct attempt *attempt, size_t host,
                         int64_t now_ms, struct error *error)
{
    join_unused_helpers(connector);
    size_t threads = 0;
    struct helper *helper;
    STAILQ_FOREACH (helper, &connector->helpers, entry)
        threads += helper->host == host;
    if (threads >= MAX_THREADS_PER_HOST)
        return error_set(error, ERROR_UNAVAILABLE, "the name lookup does not answer");
    helper = malloc(sizeof *helper);
    int cancel_fd = helper != NULL ? eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK) : -1;
    if (cancel_fd < 0) {
        free(helper);
        return error_set(error, ERROR_UNAVAILABLE, "%s", strerror(errno));
    }
    *helper = (struct helper){.connector = connector,
                              .attempt_id = attempt->id,
                              .host = host,
                              .prepare = attempt->prepare,
                              .cancel_fd = cancel_fd,
                              .deadline_ms = now_ms + connector->timeout_ms};
    connector->references++;
    if (!thread_start(&helper->thread, run_helper, helper)) {
        connector->references--;
        close(cancel_fd);
        free(helper);
        return error_set(error, ERROR_UNAVAILABLE, "cannot start a thread");
    }
    STAILQ_INSERT_TAIL(&connector->helpers, helper, entry);
    return true;
}

static void end_attempt(struct connector *connector, struct attempt *attempt)
{
    struct helper *helper;
    STAILQ_FOREACH (helper, &connector->helpers, entry)
        if (helper->attempt_id == attempt->id && !helper->cancelled)
            cancel_helper(helper);
    join_unused_helpers(connector);
    const struct attempt *last = &connector->attempts[--connector->attempt_count];
    memmove(attempt, attempt + 1, (size_t)(last - attempt) * sizeof *attempt);
}

struct connector *connector_new(const struct store_config *config, int64_t timeout_ms,
                                int stagger_ms, struct error *error)
{
    struct target *target = target_new(config, error);
    if (target == NULL)
        return NULL;
    struct connector *connector = malloc(sizeof *connector);
    int wake_fd = connector != NULL ? eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK) : -1;
    if (wake_fd < 0) {
        error_set(error, ERROR_SYSTEM, "cannot prepare to connect: %s", strerror(errno));
        free(connector);
        target_free(target);
        return NULL;
    }
    *connector = (struct connector){
        .target = target,
        .timeout_ms = target->connect_timeout_ms > 0 ? target->connect_timeout_ms : timeout_ms,
        .stagger_ms = stagger_ms,
        .wake_fd = wake_fd,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .references = 1,
        .helpers = STAILQ_HEAD_INITIALIZER(connector->helpers),
    };
    return connector;
}

/* A thread that has used libpq is joined, because OpenSSL cleans up as a thread ends, and that must
 * not coincide with the end of the process. Once cancelled, it leaves libpq at once unless it hangs
 * on a file. A thread that was cancelled during its name lookup never enters libpq. */
void connector_free(struct connector *connector)
{
    if (connector == NULL)
        return;
    while (connector->attempt_count > 0)
        end_attempt(connector, connector->attempts);
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_sec++;
    struct helper *helper;
    STAILQ_FOREACH (helper, &connector->helpers, entry)
        if (!helper->resolved || pthread_timedjoin_np(helper->thread, NULL, &until) != 0)
            pthread_detach(helper->thread);
    release(connector);
}

const struct target *connector_target(const struct connector *connector)
{
    return connector->target;
}

void connector_begin(struct connector *connector, connector_prepare *prepare)
{
    if (connector->attempt_count == MAX_ATTEMPTS)
        end_attempt(connector, &connector->attempts[1]);
    connector->attempts[connector->attempt_count++] = (struct attempt){
        .id = ++connector->last_attempt_id, .prepare = prepare, .next_host_ms = TIME_LONG_AGO};
}

bool connector_is_busy(const struct connector *connector)
{
    return connector->attempt_count > 0;
}

int connector_fd(const struct connector *connector)
{
    return connector->wake_fd;
}

int64_t connector_wake_at_ms(const struct connector *connector)
{
    int64_t wake_ms = TIME_NEVER;
    for (size_t i = 0; i < connector->attempt_count; i++)
        if (connector->attempts[i].hosts_started < connector->target->host_count)
            wake_ms = time_min(wake_ms, connector->attempts[i].next_host_ms);
    struct helper *helper;
    STAILQ_FOREACH (helper, &connector->helpers, entry)
        if (!helper->cancelled)
            wake_ms = time_min(wake_ms, helper->deadline_ms);
    return wake_ms;
}

/* A refusal goes first in the message, where a long list of hosts cannot cut it off. */
static void add_failure(struct attempt *attempt, const struct db_host *host, struct error *failure)
{
    const char *name = host->name[0] != '\0' ? host->name : host->address;
    error_prefix(failure, "%s port %s", name[0] != '\0' ? name : "the local socket", host->port);
    struct error *all = &attempt->error;
    attempt->hosts_refused += pg_error_is_certain(failure);
    if (attempt->hosts_failed++ == 0)
        *all = *failure;
    else if (pg_error_is_certain(failure))
        error_set(all, all->kind, "%s; %s", failure->text, all->text);
    else
        error_set(all, all->kind, "%s; %s", all->text, failure->text);
    attempt->next_host_ms = TIME_LONG_AGO;
}

/* Collects from the helpers that have ended or timed out, and starts those that are due. */
static struct pg_connection *advance(struct connector *connector, struct attempt *attempt,
                                     int64_t now_ms)
{
    const struct target *target = connector->target;
    struct error failure;
    struct helper *helper;
    STAILQ_FOREACH (helper, &connector->helpers, entry) {
        bool ended = helper->ended;
        if (helper->attempt_id != attempt->id || helper->cancelled ||
            (!ended && now_ms < helper->deadline_ms))
            continue;
        if (ended && helper->connection != NULL) {
            struct pg_connection *connection = helper->connection;
            helper->connection = NULL;
            connection->cancel_fd = -1;
            connector->first_host = helper->host;
            return connection;
        }
        error_set(&failure, ERROR_UNAVAILABLE, "%s does not answer",
                  helper->resolved ? "the server" : "the name lookup");
        attempt->writer_refused |=
            ended && helper->logged_in && pg_error_is_certain(&helper->error);
        add_failure(attempt, &target->hosts[helper->host], ended ? &helper->error : &failure);
        cancel_helper(helper);
    }
    while (attempt->hosts_started < target->host_count && now_ms >= attempt->next_host_ms) {
        size_t host = (connector->first_host + attempt->hosts_started++) % target->host_count;
        attempt->next_host_ms = now_ms + connector->stagger_ms;
        if (!start_helper(connector, attempt, host, now_ms, &failure))
            add_failure(attempt, &target->hosts[host], &failure);
    }
    return NULL;
}

bool connector_poll(struct connector *connector, int64_t now_ms, struct pg_connection **connection,
                    struct error *error)
{
    (void)eventfd_read(connector->wake_fd, &(eventfd_t){0});
    *connection = NULL;
    for (size_t i = 0; i < connector->attempt_count; i++) {
        struct attempt *attempt = &connector->attempts[i];
        *connection = advance(connector, attempt, now_ms);
        if (*connection != NULL) {
            while (connector->attempt_count > 0)
                end_attempt(connector, connector->attempts);
            /* The caller stops polling, so the descriptor must not stay readable. */
            (void)eventfd_read(connector->wake_fd, &(eventfd_t){0});
            return true;
        }
        if (attempt->hosts_failed == connector->target->host_count) {
            bool refused =
                attempt->writer_refused || attempt->hosts_refused == attempt->hosts_failed;
            error_set(error, refused ? ERROR_REFUSED : ERROR_UNAVAILABLE,
                      "cannot %s the database at %s", refused ? "use" : "connect to",
                      attempt->error.text);
            end_attempt(connector, attempt);
            return true;
        }
    }
    return false;
}
