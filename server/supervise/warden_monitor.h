/* How the node keeps a warden running, and enforces the commands' deadlines when the warden and the
 * keepers do not. Private to this module. */
#pragma once

#include "runtime/runtime.h"
#include "store/heir.h"
#include "supervise/shared_state.h"
#include "supervise/tree.h"

struct warden {
    struct runtime *runtime;
    struct supervision supervision;
    int node_pipe; /* the end for writing, which no other process keeps */
    struct heir heir;

    pid_t pid;     /* 0 while there is no warden process */
    bool outdated; /* there is a job that it does not know */
    int64_t start_at_ms;
    int64_t answered_ms;

    struct pids inherited; /* children from before exec(), which are not ours to kill */
    struct listener listener;
    uv_signal_t child_signal;
    uv_timer_t timer;
    int open_handles;
};

/* Opens `timer` and `child_signal`. The process starts on the first turn of the loop. */
void warden_monitor_start(struct warden *warden);

/* Call it at each renewal of the lease. */
void warden_monitor_renewed(struct warden *warden);

/* Whether one more command can be supervised. */
bool warden_monitor_check_room(const struct warden *warden, struct error *error);

/* Gives `job` a slot and a keeper, after that check. */
void warden_monitor_add_job(struct warden *warden, struct job *job);

/* Call it when the job's slot has become `wanted`, or its deadline has come nearer. */
void warden_monitor_job_changed(struct warden *warden, const struct job *job);
