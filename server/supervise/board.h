/* What the node, its warden and the keepers know of each other. Private to this module.
 *
 * All that changes lies in shared memory and is state, not messages: any of the three can die
 * between two instructions, and the others still read something true. A signal only says "look
 * again". That signal is SIGCONT, which also thaws its receiver and cannot hurt a stranger. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>
#include <sys/resource.h>
#include <sys/types.h>

#include "base/limits.h"
#include "store/store.h"

/* A slot's `holder` is one of these, or the pid of the keeper under which the command runs.
 *
 *     idle ─node─▶ wanted ─keeper─▶ pid ─keeper, or its parent─▶ ended ─node─▶ idle
 *
 * Leaving `wanted` is a compare-and-swap, so a start that was withdrawn cannot happen late. */
enum {
    SLOT_IDLE = 0,
    SLOT_WANTED = -1,
    SLOT_ENDED = -2,
};

enum end_cause {
    END_BY_ITSELF,
    END_STOPPED,
    END_KILLED, /* at its deadline */
    END_KEEPER_LOST,
};

struct slot {
    _Atomic pid_t holder;
    _Atomic pid_t keeper; /* the one that waits for `wanted`, or 0 */

    /* From the node. */
    _Atomic int64_t epoch;
    _Atomic int64_t kill_at_ms;
    _Atomic int stop_signal;
    _Atomic bool typed; /* the terminal has sent `stop_signal` to the node's process group */
    _Atomic bool stopping;
    _Atomic uint32_t signals; /* one bit for each to pass on */

    /* From the keeper. */
    _Atomic bool killing;
    _Atomic enum end_cause cause;
    _Atomic int wait_status;
    _Atomic int launch_errno;
    _Atomic bool program_exists; /* so ENOENT is about its interpreter */
};

struct shared {
    _Atomic pid_t warden;
    _Atomic int64_t session;
    _Atomic int64_t promised_ms;
    _Atomic int unanswered;            /* wake-ups since the warden last looked */
    struct slot slots[LIMIT_SERVICES]; /* pages that are not used cost nothing */
};

/* One child service. Each process has its own copy, by fork(). */
struct job {
    struct slot *slot;
    const char *group;
    char **argv;
    int64_t stop_timeout_ms;
    bool keeps_stdin;
    bool in_terminal;

    pid_t own_keeper; /* if the keeper is a child of this process */
    bool orphaned;    /* that keeper died, and what it kept has fallen to this process */
    TAILQ_ENTRY(job) link;
};

/* Each process has its own copy of this too. */
struct board {
    struct shared *shared;
    TAILQ_HEAD(, job) jobs;
    pid_t node;
    pid_t node_group;
    struct rlimit open_files; /* as the node found it, before HTTP raised it */
    int lifeline;             /* a pipe that ends when the node does */
    const char *id;
    int64_t lease_ms;
    struct store_config store;
};

/* Does nothing unless `pid` is one. */
void board_wake(pid_t pid);

/* True if the slot was `wanted`, and so no keeper will start it. */
bool slot_withdraw(struct slot *slot);

/* Says that nothing of the command is left, and wakes those who wait for that. */
void slot_end(const struct board *board, struct slot *slot, enum end_cause cause);
