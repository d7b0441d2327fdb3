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
#define MAX_CANCELLED 32
#define MIGRATE_TIMEOUT_MS 30000

/* A thread that has used libpq is joined: OpenSSL tidies up after a thread as it ends, which must
 * not coincide with the end of the process. Only a thread abandoned in its name lookup is not. */
struct dial_pool {
    struct target *target;
    int wake_fd;
    pthread_t cancelled[MAX_CANCELLED]; /* yet to be joined */
    size_t cancelled_count;
    pthread_mutex_t lock; /* guards what follows, and each dial's `phase` and `abandoned` */
    size_t users;         /* the threads, and the owner */
    size_t threads[];     /* by host */
};

enum phase {
    PHASE_RESOLVING,
    PHASE_CONNECTING,
    PHASE_ENDED
};

struct dial {
    struct dial_pool *pool;
    struct dial_plan plan;
    pthread_t thread;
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
    return pool;
}

static void unlock_and_leave(struct dial_pool *pool)
{
    bool last = --pool->users == 0;
    pthread_mutex_unlock(&pool->lock);
    if (last) {
        pthread_mutex_destroy(&pool->lock);
        close(pool->wake_fd);
        target_free(pool->target);
        free(pool);
    }
}

/* A cancelled thread leaves libpq at once, unless it hangs on a file. */
void dial_pool_release(struct dial_pool *pool)
{
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_sec++;
    for (size_t i = 0; i < pool->cancelled_count; i++)
        if (pthread_timedjoin_np(pool->cancelled[i], NULL, &until) != 0)
            pthread_detach(pool->cancelled[i]);
    pthread_mutex_lock(&pool->lock);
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
    if (!schema_inspect(dial->link, target, TIME_NEVER, &state, &dial->error))
        return false;
    if (state.version < migration_latest()) {
        dial->deadline_ms += MIGRATE_TIMEOUT_MS;
        if (!schema_migrate(dial->link, target, dial->plan.purpose == DIAL_NODE_AGAIN,
                            dial->plan.deadline_ms + MIGRATE_TIMEOUT_MS / 2, &state, &dial->error))
            return false;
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
        pthread_mutex_unlock(&pool->lock);
        dial->link = connect_race(pool->target, host, &addresses, dial->plan.stagger_ms,
                                  dial->cancel_fd, &dial->error);
        if (dial->link != NULL && dial->plan.purpose != DIAL_PLAIN && !prepare_for_node(dial)) {
            link_free(dial->link);
            dial->link = NULL;
        }
        pthread_mutex_lock(&pool->lock);
    }
    dial->phase = PHASE_ENDED;
    pool->threads[dial->plan.host]--;
    if (dial->abandoned)
        destroy(dial);
    else
        (void)eventfd_write(pool->wake_fd, 1);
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
    int status = pthread_create(&dial->thread, NULL, run, dial);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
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

static void join_ended(struct dial_pool *pool)
{
    for (size_t i = pool->cancelled_count; i-- > 0;)
        if (pthread_tryjoin_np(pool->cancelled[i], NULL) == 0)
            pool->cancelled[i] = pool->cancelled[--pool->cancelled_count];
}

void dial_free(struct dial *dial)
{
    if (dial == NULL)
        return;
    struct dial_pool *pool = dial->pool;
    pthread_t thread = dial->thread;
    join_ended(pool);
    pthread_mutex_lock(&pool->lock);
    enum phase phase = dial->phase;
    dial->abandoned = true;
    (void)eventfd_write(dial->cancel_fd, 1);
    pthread_mutex_unlock(&pool->lock);

    if (phase == PHASE_ENDED) {
        pthread_join(thread, NULL);
        destroy(dial);
    } else if (phase == PHASE_CONNECTING && pool->cancelled_count < MAX_CANCELLED) {
        pool->cancelled[pool->cancelled_count++] = thread;
    } else {
        pthread_detach(thread);
    }
}
