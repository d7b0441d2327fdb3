#include "store/dial.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "store/connect.h"
#include "store/migration.h"
#include "store/schema.h"

#define MAX_THREADS_PER_HOST 24 /* counting those abandoned inside a name lookup */
#define MIGRATE_TIMEOUT_MS 30000

struct dial_pool {
    struct target *target;
    int wake_fd;
    pthread_mutex_t lock; /* guards what follows, and each dial's `phase` and `abandoned` */
    pthread_cond_t idle;
    size_t users;    /* the threads, and the owner */
    size_t in_libpq; /* threads that are past their name lookup */
    size_t threads[];
};

enum phase {
    PHASE_RESOLVING,
    PHASE_CONNECTING,
    PHASE_ENDED
};

struct dial {
    struct dial_pool *pool;
    struct dial_plan plan;
    _Atomic int64_t deadline_ms;
    int cancel_fd;
    enum phase phase;
    bool abandoned;    /* the thread frees the dial */
    struct link *link; /* these two are the thread's until PHASE_ENDED */
    struct error error;
};

struct dial_pool *dial_pool_new(struct target *target, struct error *error)
{
    struct dial_pool *pool = calloc(1, sizeof *pool + target->host_count * sizeof pool->threads[0]);
    int wake_fd = pool != NULL ? eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK) : -1;
    if (wake_fd < 0) {
        error_set(error, ERROR_SYSTEM, "cannot prepare to connect: %s", strerror(errno));
        free(pool);
        target_free(target);
        return NULL;
    }
    pool->target = target;
    pool->wake_fd = wake_fd;
    pool->users = 1;
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->idle, NULL);
    return pool;
}

static void unlock_and_leave(struct dial_pool *pool)
{
    bool last = --pool->users == 0;
    pthread_mutex_unlock(&pool->lock);
    if (last) {
        pthread_mutex_destroy(&pool->lock);
        pthread_cond_destroy(&pool->idle);
        close(pool->wake_fd);
        target_free(pool->target);
        free(pool);
    }
}

/* Cancelled threads leave libpq at once. Waiting for that keeps them out of OpenSSL while the
 * process exits and OpenSSL cleans up. */
void dial_pool_release(struct dial_pool *pool)
{
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_sec++;
    pthread_mutex_lock(&pool->lock);
    for (int status = 0; pool->in_libpq > 0 && status == 0;) {
        status = pthread_cond_timedwait(&pool->idle, &pool->lock, &until);
    }
    unlock_and_leave(pool);
}

int dial_pool_fd(const struct dial_pool *pool)
{
    return pool->wake_fd;
}

static void destroy(struct dial *dial)
{
    link_free(dial->link);
    close(dial->cancel_fd);
    free(dial);
}

static bool prepare_for_node(struct dial *dial)
{
    const struct target *target = dial->pool->target;
    struct schema_state state;
    if (!schema_inspect(dial->link, target, TIME_NEVER, &state, &dial->error)) {
        return false;
    }
    if (state.version < migration_latest()) {
        dial->deadline_ms += MIGRATE_TIMEOUT_MS;
        if (!schema_migrate(dial->link, target, dial->plan.purpose == DIAL_NODE_AGAIN,
                            dial->plan.deadline_ms + MIGRATE_TIMEOUT_MS / 2, &state,
                            &dial->error)) {
            return false;
        }
    }
    return schema_listen(dial->link, &state, TIME_NEVER, &dial->error);
}

static void *run(void *argument)
{
    struct dial *dial = argument;
    struct dial_pool *pool = dial->pool;
    const struct host *host = &pool->target->hosts[dial->plan.host];
    struct addresses addresses;
    bool resolved = connect_resolve(host, &addresses, &dial->error);

    pthread_mutex_lock(&pool->lock);
    if (resolved && !dial->abandoned) {
        dial->phase = PHASE_CONNECTING;
        pool->in_libpq++;
        pthread_mutex_unlock(&pool->lock);
        dial->link = connect_race(pool->target, host, &addresses, dial->plan.stagger_ms,
                                  dial->cancel_fd, &dial->error);
        if (dial->link != NULL && dial->plan.purpose != DIAL_PLAIN && !prepare_for_node(dial)) {
            link_free(dial->link);
            dial->link = NULL;
        }
        pthread_mutex_lock(&pool->lock);
        pool->in_libpq--;
        pthread_cond_signal(&pool->idle);
    }
    dial->phase = PHASE_ENDED;
    pool->threads[dial->plan.host]--;
    if (dial->abandoned) {
        destroy(dial);
    } else {
        (void)eventfd_write(pool->wake_fd, 1);
    }
    unlock_and_leave(pool);
    return NULL;
}

/* Signals are the host program's business, so the thread starts with all of them blocked. */
static int start_thread(struct dial *dial)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    int status = pthread_create(&thread, NULL, run, dial);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (status == 0) {
        pthread_detach(thread);
    }
    return status;
}

struct dial *dial_start(struct dial_pool *pool, const struct dial_plan *plan, struct error *error)
{
    struct dial *dial = malloc(sizeof *dial);
    int cancel_fd = dial != NULL ? eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK) : -1;
    if (cancel_fd < 0) {
        error_set(error, ERROR_UNAVAILABLE, "%s", strerror(errno));
        free(dial);
        return NULL;
    }
    *dial = (struct dial){
        .pool = pool, .plan = *plan, .deadline_ms = plan->deadline_ms, .cancel_fd = cancel_fd};
    pthread_mutex_lock(&pool->lock);
    bool room = pool->threads[plan->host] < MAX_THREADS_PER_HOST;
    int status = room ? start_thread(dial) : EAGAIN;
    pool->threads[plan->host] += status == 0;
    pool->users += status == 0;
    pthread_mutex_unlock(&pool->lock);
    if (status != 0) {
        error_set(error, ERROR_UNAVAILABLE, "%s",
                  room ? "cannot start a thread" : "the name lookup does not answer");
        destroy(dial);
        return NULL;
    }
    return dial;
}

int64_t dial_deadline_ms(const struct dial *dial)
{
    return dial->deadline_ms;
}

bool dial_finish(struct dial *dial, int64_t now_ms, struct link **link, struct error *error)
{
    pthread_mutex_lock(&dial->pool->lock);
    enum phase phase = dial->phase;
    pthread_mutex_unlock(&dial->pool->lock);
    *link = NULL;
    if (phase != PHASE_ENDED) {
        error_set(error, ERROR_UNAVAILABLE, "%s does not answer",
                  phase == PHASE_RESOLVING ? "the name lookup" : "the server");
        return now_ms >= dial->deadline_ms;
    }
    *error = dial->error;
    if (dial->link != NULL) {
        dial->link->cancel_fd = -1;
        *link = dial->link;
        dial->link = NULL;
    }
    return true;
}

void dial_free(struct dial *dial)
{
    if (dial == NULL) {
        return;
    }
    struct dial_pool *pool = dial->pool;
    pthread_mutex_lock(&pool->lock);
    if (dial->phase == PHASE_ENDED) {
        destroy(dial);
    } else {
        dial->abandoned = true;
        (void)eventfd_write(dial->cancel_fd, 1);
    }
    pthread_mutex_unlock(&pool->lock);
}
