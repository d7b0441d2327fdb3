/* What the node, its warden and the keepers know of each other. Private to this module.
 *
 * All that changes lies in shared memory and is state, not messages: any of the three can die
 * between two instructions, and the others still read something true. A signal only tells a process
 * to read that state again. It is SIGCONT, which also resumes a stopped receiver and is harmless if
 * the pid has gone to another program. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>
#include <sys/resource.h>
#include <sys/types.h>

#include "base/limits.h"
#include "log/log.h"
#include "store/store.h"

/* A slot's `owner` is one of these, or the pid of the keeper under which the command runs.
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

#define SLOT_VARIABLES 3
#define SLOT_VARIABLE_SIZE (LIMIT_NAME_BYTES + 24)

/* The state of one command. */
struct slot {
    _Atomic pid_t owner;
    _Atomic pid_t keeper; /* the one that waits for `wanted`, or 0 */

    /* From the node. */
    _Atomic int64_t epoch;
    _Atomic int64_t kill_at_ms;
    _Atomic int stop_signal;
    _Atomic bool typed; /* the terminal has sent `stop_signal` to the node's process group */
    _Atomic bool stopping;
    _Atomic uint32_t signals; /* one bit for each to pass on */

    /* "NAME=VALUE" or empty, for the command's environment. The node writes them while the slot is
     * idle, and each keeps its name. */
    char variables[SLOT_VARIABLES][SLOT_VARIABLE_SIZE];

    /* From the keeper. */
    _Atomic bool killing;
    _Atomic enum end_cause cause;
    _Atomic int wait_status;
    _Atomic int launch_errno;
    _Atomic bool program_exists; /* so ENOENT is about its interpreter */

    /* The end of what a probe wrote. It can be garbled if it is read while the probe writes. */
    _Atomic size_t output_size;
    char output[LIMIT_PROBE_OUTPUT_BYTES];
};

struct shared_state {
    _Atomic pid_t warden;
    _Atomic int64_t session;
    _Atomic int64_t server;            /* on which it was opened */
    _Atomic int64_t promised_ms;       /* until when HTTP services may run */
    _Atomic int unanswered;            /* pings since the warden last woke */
    struct slot slots[LIMIT_SERVICES]; /* only the first `job_count` exist */
};

/* The command of one service or probe. Each process has its own copy. */
struct job {
    struct slot *slot;
    const char *group;
    char **argv;
    size_t argc;
    int64_t stop_timeout_ms;
    bool keeps_stdin;
    bool in_terminal;
    bool stops_alone; /* its descendants do not get the stop signal */
    bool is_probe;    /* its output goes to the slot */

    pid_t own_keeper; /* if the keeper is a child of this process */
    bool orphaned;    /* that keeper died, and this process has inherited its descendants */

    /* For the node alone. `refresh` publishes the deadline, or notes that the slot has ended. */
    void (*refresh)(struct job *job);

    TAILQ_ENTRY(job) link;
};

/* All that a process needs to supervise the jobs. Each has its own copy of this too. */
struct supervision {
    struct shared_state *shared;
    int shared_fd;          /* closed in the warden and the keepers */
    TAILQ_HEAD(, job) jobs; /* in the order of their slots */
    size_t job_count;
    pid_t node;
    pid_t node_group;
    struct rlimit open_files; /* as the node found it, before HTTP raised it */
    int node_pipe;            /* reads end of file once the node is dead */
    int inheritance;          /* the receiver of store/heir.h; closed in the keepers */
    const char *id;
    int64_t lease_ms;
    struct store_config store;
    enum log_format log_format;
    enum log_level log_level;
};

/* Makes `shared_fd` hold `job_count` slots and no more, since the limit on the size of files
 * applies to it. On failure errno is set. */
bool shared_state_resize(const struct supervision *supervision);

/* Maps `shared_fd` at `shared`. On failure errno is set. */
bool shared_state_map(struct supervision *supervision);

/* Does nothing unless `pid` is positive, so it can be given any `owner`. */
void wake_process(pid_t pid);

/* True if the slot was `wanted`, and so no keeper will start it. */
bool slot_withdraw(struct slot *slot);

/* Says that nothing of the command is left, and wakes those who wait for that. */
void slot_end(const struct supervision *supervision, struct slot *slot, enum end_cause cause);

/* When to stop waiting for the keeper to kill the command by itself, or TIME_NEVER. That is
 * `delays` short delays after the command's deadline or `limit_ms`, whichever is first. The warden
 * waits for one delay and the node for two, which lets the warden try first. */
int64_t job_overdue_at_ms(const struct supervision *supervision, const struct job *job, int delays,
                          int64_t limit_ms);
