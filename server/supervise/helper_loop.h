/* The event loop of a warden or keeper. Private to this module. Every signal is blocked there, so
 * nothing aimed at a terminal's job or a whole cgroup ends them, short of SIGKILL. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct helper_loop {
    int node_pipe;
    int signals;
    int timer;
    int input; /* one more descriptor to wait for, or -1 */
    bool node_gone;
};

/* Call it as the process starts. Names the process, makes it a subreaper that wakes when its parent
 * dies, and closes every descriptor above stderr but `node_pipe` and `other_fd`, which may be NULL.
 * These two move to new numbers. */
void helper_loop_open(struct helper_loop *loop, const char *title, int *node_pipe, int *other_fd);

/* Waits for a wake-up, a change in a child, the death of the node, `input` or `until_ms`. */
void helper_loop_wait(struct helper_loop *loop, int64_t until_ms);

/* Points `fd` at /dev/null. Safe after vfork(). */
void redirect_to_null(int fd);
