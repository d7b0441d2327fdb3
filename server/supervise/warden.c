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
#include "supervise/job.h"
#include "supervise/warden_monitor.h"

static void on_event(void *user, const struct event *event)
{
    struct warden *warden = user;
    if (event->kind == EVENT_SESSION_OPENED) {
        const struct elector *elector = runtime_elector(warden->runtime);
        warden->supervision.shared->server = elector_server(elector);
        warden->supervision.shared->session = elector_session(elector);
    } else if (event->kind == EVENT_RENEWED) {
        warden_monitor_renewed(warden);
    }
}

static bool open_supervision(struct warden *warden, struct error *error)
{
    const struct elector *elector = runtime_elector(warden->runtime);
    const struct settings *settings = runtime_settings(warden->runtime);
    struct supervision *supervision = &warden->supervision;
    *supervision = (struct supervision){
        .shared_fd = memfd_create("baton-state", MFD_CLOEXEC),
        .node = getpid(),
        .node_group = getpgrp(),
        .id = elector_id(elector),
        .lease_ms = elector_lease_ms(elector),
        .store = settings_store(settings),
        .log_format = settings->log_format,
        .log_level = settings->log_level,
    };
    TAILQ_INIT(&supervision->jobs);
    CHECK(getrlimit(RLIMIT_NOFILE, &supervision->open_files) == 0);
    int ends[2] = {-1, -1};
    if (!heir_open(&warden->heir) || supervision->shared_fd < 0 ||
        !shared_state_resize(supervision) || prctl(PR_SET_CHILD_SUBREAPER, 1) != 0 ||
        pipe2(ends, O_CLOEXEC) != 0 || !shared_state_map(supervision)) {
        error_set(error, ERROR_SYSTEM, "cannot set up the warden: %s", strerror(errno));
        (void)close(supervision->shared_fd);
        heir_close(&warden->heir);
        (void)close(ends[0]);
        (void)close(ends[1]);
        return false;
    }
    supervision->node_pipe = ends[0];
    warden->node_pipe = ends[1];
    supervision->inheritance = warden->heir.receiver;
    node_set_heir(runtime_node(warden->runtime), &warden->heir);
    return true;
}

struct warden *warden_new(struct runtime *runtime, struct error *error)
{
    struct warden *warden = check_alloc(calloc(1, sizeof *warden));
    warden->runtime = runtime;
    if (!open_supervision(warden, error)) {
        free(warden);
        return NULL;
    }
    warden_monitor_start(warden);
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

/* Reaping here leaves no zombie to an init process that may not reap. */
static void kill_and_reap(pid_t pid)
{
    if (tree_is_child(pid) && kill(pid, SIGKILL) == 0)
        (void)waitpid(pid, NULL, 0);
}

void warden_free(struct warden *warden)
{
    if (!warden)
        return;
    struct supervision *supervision = &warden->supervision;
    /* After an orderly end, or before the first session, the warden has nothing to clean up.
     * Otherwise closing the pipe makes it act as if the node had crashed. */
    if (elector_is_done(runtime_elector(warden->runtime)) || supervision->shared->session == 0) {
        kill_and_reap(warden->pid);
        /* A keeper that still has a probe kills all of it once the pipe is closed. */
        for (size_t i = 0; i < supervision->job_count; i++) {
            struct slot *slot = &supervision->shared->slots[i];
            if (slot_withdraw(slot) || slot->owner <= 0)
                kill_and_reap(slot->keeper);
        }
    }
    node_set_heir(runtime_node(warden->runtime), NULL);
    heir_close(&warden->heir);
    (void)close(warden->node_pipe);
    (void)close(supervision->node_pipe);
    (void)close(supervision->shared_fd);
    for (struct job *job = TAILQ_FIRST(&supervision->jobs), *next = NULL; job; job = next) {
        next = TAILQ_NEXT(job, link);
        job_destroy(job);
    }
    (void)munmap(supervision->shared, sizeof *supervision->shared);
    free(warden->inherited.items);
    elector_unlisten(runtime_elector(warden->runtime), &warden->listener);
    uv_close((uv_handle_t *)&warden->timer, on_closed);
    uv_close((uv_handle_t *)&warden->child_signal, on_closed);
}

void warden_promise(struct warden *warden, int64_t until_ms)
{
    warden->supervision.shared->promised_ms = until_ms;
}
