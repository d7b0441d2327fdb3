#include "supervise/warden.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/check.h"
#include "base/clock.h"
#include "log/log.h"
#include "supervise/charge.h"
#include "supervise/custody.h"
#include "supervise/timer.h"
#include "supervise/vigil.h"

#define FORK_INTERVAL_MS 100
#define MAX_UNANSWERED 5

struct warden {
    struct runtime *runtime;
    struct board board;
    size_t job_count;
    int lifeline; /* the end for writing, which no other process keeps */

    pid_t pid; /* 0 while there is no warden process */
    bool wanted;
    int64_t fork_at_ms;
    int64_t answered_ms;

    struct pids inherited; /* children from before exec(), which are not ours to kill */
    struct listener listener;
    uv_signal_t child_signal;
    uv_timer_t timer;
    int open_handles;
};

static void tend(struct warden *warden);

static void fork_warden(struct warden *warden, int64_t now_ms)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    CHECK(pthread_sigmask(SIG_SETMASK, &all, &before) == 0);
    pid_t pid = fork();
    if (pid == 0)
        vigil_main(&warden->board);
    int failure = errno;
    CHECK(pthread_sigmask(SIG_SETMASK, &before, NULL) == 0);

    warden->fork_at_ms = now_ms + FORK_INTERVAL_MS;
    if (pid < 0) {
        warden->fork_at_ms = now_ms + warden->board.lease_ms;
        log_error("cannot start the warden", LOG_TEXT("error", strerror(failure)));
        return;
    }
    warden->pid = pid;
    warden->answered_ms = now_ms;
    warden->board.shared->warden = pid;
    log_debug("warden started", LOG_NUMBER("pid", pid));
}

/* Another is forked when this one has been reaped. */
static void dismiss(const struct warden *warden)
{
    if (warden->pid != 0)
        (void)kill(warden->pid, SIGKILL);
}

static bool is_own_child(pid_t pid)
{
    siginfo_t unused;
    return pid > 0 && waitid(P_PID, (id_t)pid, &unused, WEXITED | WNOHANG | WNOWAIT) == 0;
}

/* The keepers of a dead warden are our children now. One that runs a command goes on until that
 * ends; the others leave by themselves. */
static void adopt_keepers(struct warden *warden)
{
    struct job *job = NULL;
    TAILQ_FOREACH (job, &warden->board.jobs, link) {
        pid_t holder = job->slot->holder;
        if (holder <= 0 || holder == job->own_keeper || job->orphaned)
            continue;
        if (is_own_child(holder))
            job->own_keeper = holder;
        else
            job->orphaned = true;
    }
}

static void note_child(struct warden *warden, pid_t pid, int status)
{
    if (!WIFSTOPPED(status))
        pids_remove(&warden->inherited, pid); /* Its number may go to a command's descendant. */
    if (pid != warden->pid) {
        custody_note(&warden->board, pid, status);
    } else if (WIFSTOPPED(status)) {
        log_warn("warden is frozen", LOG_NUMBER("pid", pid));
        dismiss(warden);
    } else {
        log_warn("warden is gone; starting another", LOG_NUMBER("pid", pid));
        warden->pid = 0;
        warden->board.shared->warden = 0;
        adopt_keepers(warden);
    }
}

static void reap(struct warden *warden)
{
    int status = 0;
    for (pid_t pid = 0; (pid = waitpid(-1, &status, WNOHANG | WUNTRACED | __WALL)) > 0;)
        note_child(warden, pid, status);

    pids_add(&warden->inherited, warden->pid);
    custody_sweep(&warden->board, &warden->inherited);
    pids_remove(&warden->inherited, warden->pid);
}

static void on_timer(uv_timer_t *timer)
{
    tend(timer->data);
}

static void on_child_signal(uv_signal_t *handle, int signal_number)
{
    (void)signal_number;
    reap(handle->data);
    tend(handle->data);
}

/* Does whatever is due; calling it early does no harm. */
static void tend(struct warden *warden)
{
    int64_t now_ms = clock_now_ms();
    int64_t wake_at_ms = TIME_NEVER;
    struct job *job = NULL;
    TAILQ_FOREACH (job, &warden->board.jobs, link) {
        child_refresh(job);
        int64_t overdue_at_ms = custody_overdue_at_ms(&warden->board, job, 2, TIME_NEVER);
        pid_t holder = job->slot->holder;
        if (now_ms < overdue_at_ms)
            wake_at_ms = time_min(wake_at_ms, overdue_at_ms);
        else if (holder > 0 && holder == job->own_keeper)
            (void)kill(holder, SIGKILL);
        else if (holder > 0)
            dismiss(warden); /* Neither it nor its keeper has acted, so the tree must fall to us. */
    }
    if (warden->wanted && warden->pid == 0 && now_ms >= warden->fork_at_ms)
        fork_warden(warden, now_ms);
    if (warden->wanted && warden->pid == 0)
        wake_at_ms = time_min(wake_at_ms, warden->fork_at_ms);
    timer_fire_by(&warden->timer, on_timer, wake_at_ms);
}

/* Finds a warden that a debugger or the cgroup freezer holds, of which no SIGCHLD tells. */
static void call_roll(struct warden *warden)
{
    int64_t now_ms = clock_now_ms();
    int unanswered = atomic_fetch_add(&warden->board.shared->unanswered, 1);
    if (unanswered == 0)
        warden->answered_ms = now_ms;
    if (unanswered >= MAX_UNANSWERED && now_ms - warden->answered_ms > warden->board.lease_ms)
        dismiss(warden);
    else
        board_wake(warden->pid);
}

static void on_event(void *user, const struct event *event)
{
    struct warden *warden = user;
    if (event->kind == EVENT_SESSION_OPENED) {
        warden->board.shared->session = elector_session(runtime_elector(warden->runtime));
    } else if (event->kind == EVENT_DB_UP) {
        /* Not sooner: a fork while a thread connects could inherit a lock that nobody releases. */
        warden->wanted = true;
        tend(warden);
    } else if (event->kind == EVENT_RENEWED) {
        tend(warden);
        call_roll(warden);
    }
}

static bool open_board(struct warden *warden, struct error *error)
{
    const struct elector *elector = runtime_elector(warden->runtime);
    struct board *board = &warden->board;
    *board = (struct board){
        .shared = mmap(NULL, sizeof *board->shared, PROT_READ | PROT_WRITE,
                       MAP_SHARED | MAP_ANONYMOUS, -1, 0),
        .node = getpid(),
        .node_group = getpgrp(),
        .id = elector_id(elector),
        .lease_ms = elector_lease_ms(elector),
        .store = settings_store(runtime_settings(warden->runtime)),
    };
    TAILQ_INIT(&board->jobs);
    CHECK(getrlimit(RLIMIT_NOFILE, &board->open_files) == 0);
    if (board->shared == MAP_FAILED)
        return error_memory(error);
    int ends[2];
    if (prctl(PR_SET_CHILD_SUBREAPER, 1) != 0 || pipe2(ends, O_CLOEXEC) != 0) {
        error_set(error, ERROR_SYSTEM, "cannot set up the warden: %s", strerror(errno));
        (void)munmap(board->shared, sizeof *board->shared);
        return false;
    }
    board->lifeline = ends[0];
    warden->lifeline = ends[1];
    return true;
}

static void watch_children(struct warden *warden)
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
}

struct warden *warden_new(struct runtime *runtime, struct error *error)
{
    struct warden *warden = check_alloc(calloc(1, sizeof *warden));
    warden->runtime = runtime;
    if (!open_board(warden, error)) {
        free(warden);
        return NULL;
    }
    watch_children(warden);
    warden->listener = (struct listener){.on_event = on_event, .user = warden};
    elector_listen(runtime_elector(runtime), &warden->listener);
    return warden;
}

static void on_closed(uv_handle_t *handle)
{
    struct warden *warden = handle->data;
    if (--warden->open_handles == 0)
        free(warden);
}

/* Leaves no zombie to an init that may not reap. */
static void bury(pid_t pid)
{
    if (is_own_child(pid) && kill(pid, SIGKILL) == 0)
        (void)waitpid(pid, NULL, 0);
}

void warden_free(struct warden *warden)
{
    if (!warden)
        return;
    struct board *board = &warden->board;
    /* After an orderly end nothing is left to guard. Otherwise this is a death like any other. */
    if (elector_is_done(runtime_elector(warden->runtime))) {
        bury(warden->pid);
        for (size_t i = 0; i < warden->job_count; i++)
            bury(board->shared->slots[i].keeper);
    }
    (void)close(warden->lifeline);
    (void)close(board->lifeline);
    for (struct job *job = TAILQ_FIRST(&board->jobs), *next = NULL; job; job = next) {
        next = TAILQ_NEXT(job, link);
        child_free(job);
    }
    (void)munmap(board->shared, sizeof *board->shared);
    free(warden->inherited.items);
    elector_unlisten(runtime_elector(warden->runtime), &warden->listener);
    uv_close((uv_handle_t *)&warden->timer, on_closed);
    uv_close((uv_handle_t *)&warden->child_signal, on_closed);
}

void warden_promise(struct warden *warden, int64_t until_ms)
{
    warden->board.shared->promised_ms = until_ms;
}

void warden_take(struct warden *warden, struct job *job)
{
    CHECK(warden->job_count < LIMIT_SERVICES);
    job->slot = &warden->board.shared->slots[warden->job_count++];
    TAILQ_INSERT_TAIL(&warden->board.jobs, job, link);
    /* A warden knows the jobs that there were when it was forked. */
    dismiss(warden);
}

struct runtime *warden_runtime(const struct warden *warden)
{
    return warden->runtime;
}

void warden_alert(struct warden *warden, const struct job *job)
{
    pid_t holder = job->slot->holder;
    board_wake(holder > 0 ? holder : job->slot->keeper);
    board_wake(warden->pid);
    timer_fire_by(&warden->timer, on_timer,
                  custody_overdue_at_ms(&warden->board, job, 2, TIME_NEVER));
}
