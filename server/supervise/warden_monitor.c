#include "supervise/warden_monitor.h"

#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/check.h"
#include "base/clock.h"
#include "log/log.h"
#include "supervise/orphans.h"
#include "supervise/timer.h"
#include "supervise/warden_exec.h"

#define RESTART_INTERVAL_MS 100
#define REPLACE_AFTER_MS 400 /* on top of that, for a warden that works */
#define MAX_UNANSWERED 5

static void check(struct warden *warden);

static void note_failed_start(struct warden *warden, const char *why)
{
    warden->start_at_ms = clock_now_ms() + warden->supervision.lease_ms;
    log_error("cannot start the warden", LOG_TEXT("error", why));
}

static void start_warden(struct warden *warden, int64_t now_ms)
{
    pid_t pid = 0;
    int failure = warden_exec_spawn(&warden->supervision, &pid);
    if (failure != 0) {
        note_failed_start(warden, strerror(failure));
        return;
    }
    warden->pid = pid;
    warden->outdated = false;
    warden->start_at_ms = now_ms + RESTART_INTERVAL_MS;
    warden->answered_ms = now_ms;
    warden->supervision.shared->warden = pid;
    log_debug("warden started", LOG_NUMBER("pid", pid));
}

/* Another is started when this one has been reaped. */
static void kill_warden(const struct warden *warden)
{
    if (warden->pid != 0)
        (void)kill(warden->pid, SIGKILL);
}

/* The keepers of a dead warden are our children now. One that runs a command goes on until that
 * ends; the others leave by themselves. */
static void adopt_keepers(struct warden *warden)
{
    struct job *job = NULL;
    TAILQ_FOREACH (job, &warden->supervision.jobs, link) {
        pid_t owner = job->slot->owner;
        if (owner <= 0 || owner == job->own_keeper || job->orphaned)
            continue;
        if (tree_is_child(owner))
            job->own_keeper = owner;
        else
            job->orphaned = true;
    }
}

static void note_child(struct warden *warden, pid_t pid, int status)
{
    if (!WIFSTOPPED(status))
        pids_remove(&warden->inherited, pid); /* Its number may go to a command's descendant. */
    if (pid != warden->pid) {
        orphans_note_child(&warden->supervision, pid, status);
    } else if (WIFSTOPPED(status)) {
        log_warn("warden is frozen", LOG_NUMBER("pid", pid));
        kill_warden(warden);
    } else {
        /* While the node lives, a warden exits only if it cannot load its libraries or state. */
        if (WIFEXITED(status))
            note_failed_start(warden, "it exited as it started");
        else if (!warden->outdated)
            log_warn("warden is gone; starting another", LOG_NUMBER("pid", pid));
        warden->pid = 0;
        warden->supervision.shared->warden = 0;
        adopt_keepers(warden);
    }
}

static void reap(struct warden *warden)
{
    int status = 0;
    for (pid_t pid = 0; (pid = waitpid(-1, &status, WNOHANG | WUNTRACED | __WALL)) > 0;)
        note_child(warden, pid, status);

    pids_add(&warden->inherited, warden->pid);
    orphans_kill(&warden->supervision, &warden->inherited);
    pids_remove(&warden->inherited, warden->pid);
}

static void on_timer(uv_timer_t *timer)
{
    check(timer->data);
}

static void on_child_signal(uv_signal_t *handle, int signal_number)
{
    (void)signal_number;
    reap(handle->data);
    check(handle->data);
}

/* Does whatever is due; calling it early does no harm. */
static void check(struct warden *warden)
{
    int64_t now_ms = clock_now_ms();
    int64_t wake_at_ms = TIME_NEVER;
    struct job *job = NULL;
    TAILQ_FOREACH (job, &warden->supervision.jobs, link) {
        job->refresh(job);
        int64_t overdue_at_ms = job_overdue_at_ms(&warden->supervision, job, 2, TIME_NEVER);
        pid_t owner = job->slot->owner;
        if (now_ms < overdue_at_ms)
            wake_at_ms = time_min(wake_at_ms, overdue_at_ms);
        else if (owner > 0 && owner == job->own_keeper)
            (void)kill(owner, SIGKILL);
        else if (owner > 0)
            kill_warden(warden); /* It has not acted either; its death makes the keeper ours. */
    }
    /* A warden knows only the jobs that there were when it was started. Its idle keepers go with
     * it, so a flood of new jobs must leave it time to run the old ones. */
    int64_t replace_at_ms = warden->outdated ? warden->start_at_ms + REPLACE_AFTER_MS : TIME_NEVER;
    if (now_ms >= replace_at_ms)
        kill_warden(warden);
    else
        wake_at_ms = time_min(wake_at_ms, replace_at_ms);
    if (warden->pid == 0 && now_ms >= warden->start_at_ms)
        start_warden(warden, now_ms);
    if (warden->pid == 0)
        wake_at_ms = time_min(wake_at_ms, warden->start_at_ms);
    timer_fire_by(&warden->timer, on_timer, wake_at_ms);
}

void warden_monitor_renewed(struct warden *warden)
{
    check(warden);

    /* A ping finds a warden that a debugger or the cgroup freezer holds, which sends no SIGCHLD. */
    int64_t now_ms = clock_now_ms();
    int unanswered = atomic_fetch_add(&warden->supervision.shared->unanswered, 1);
    if (unanswered == 0)
        warden->answered_ms = now_ms;
    if (unanswered >= MAX_UNANSWERED && now_ms - warden->answered_ms > warden->supervision.lease_ms)
        kill_warden(warden);
    else
        wake_process(warden->pid);
}

void warden_monitor_start(struct warden *warden)
{
    uv_loop_t *loop = runtime_loop(warden->runtime);
    CHECK(uv_timer_init(loop, &warden->timer) == 0);
    CHECK(uv_signal_init(loop, &warden->child_signal) == 0);
    warden->timer.data = warden;
    warden->child_signal.data = warden;
    warden->open_handles = 2;
    CHECK(uv_signal_start(&warden->child_signal, on_child_signal, SIGCHLD) == 0);

    /* The mask is inherited, and may be anything. */
    sigset_t only_child;
    sigemptyset(&only_child);
    sigaddset(&only_child, SIGCHLD);
    CHECK(pthread_sigmask(SIG_UNBLOCK, &only_child, NULL) == 0);
    (void)tree_add_children(&warden->inherited, getpid());
    timer_fire_by(&warden->timer, on_timer, clock_now_ms());
}

bool warden_monitor_check_room(const struct warden *warden, struct error *error)
{
    if (warden->supervision.job_count == LIMIT_SERVICES)
        return error_set(error, ERROR_LIMIT, "this node has its limit of %d commands",
                         LIMIT_SERVICES);
    return tree_check(error);
}

void warden_monitor_add_job(struct warden *warden, struct job *job)
{
    CHECK(warden->supervision.job_count < LIMIT_SERVICES);
    job->slot = &warden->supervision.shared->slots[warden->supervision.job_count++];
    CHECK(shared_state_resize(&warden->supervision));
    TAILQ_INSERT_TAIL(&warden->supervision.jobs, job, link);
    warden->outdated = true;
    timer_fire_by(&warden->timer, on_timer, clock_now_ms());
}

void warden_monitor_job_changed(struct warden *warden, const struct job *job)
{
    pid_t owner = job->slot->owner;
    wake_process(owner > 0 ? owner : job->slot->keeper);
    wake_process(warden->pid);
    timer_fire_by(&warden->timer, on_timer,
                  job_overdue_at_ms(&warden->supervision, job, 2, TIME_NEVER));
}
