/* The event loop of a warden or keeper. Private to this module. Every signal is blocked there, so
 * nothing aimed at a terminal's job or a whole cgroup ends them, short of SIGKILL. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct watch {
    int lifeline;
    int signals;
    int timer;
    bool node_gone;
};

/* Call it first after fork(). Names the process, makes it a subreaper that wakes when its parent
 * dies, and closes every descriptor above stderr. `lifeline` moves to a new number. */
void watch_open(struct watch *watch, const char *title, int *lifeline);

/* Waits for a wake-up, a change in a child, the death of the node or `until_ms`. */
void watch_wait(struct watch *watch, int64_t until_ms);

/* Points `fd` at /dev/null. Safe after vfork(). */
void watch_silence(int fd);
