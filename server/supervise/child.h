/* A singleton service that is a child process. It counts as closed only when the command and all
 * its descendants are dead. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "election/group.h"
#include "supervise/warden.h"

struct child;

struct child_outcome {
    int exit_status; /* the command's; 128 + N for signal N, 126 if not runnable, 127 if missing */
    bool by_itself;  /* nobody had asked it to stop, and no deadline had passed */
    bool started;    /* false if it was stopped before it began; then `exit_status` is 0 */
    const char *detail; /* how it ended, in words */
};

struct child_config {
    const char *name;
    char *const *argv; /* ends with NULL; argv[0] is looked up in PATH */
    int64_t stop_timeout_ms;
    int stop_signal;
    bool stops_alone; /* its descendants get no signal until it has ended */

    bool keeps_stdin; /* else it reads /dev/null; it always gets our stdout and stderr */
    bool in_terminal; /* it joins our process group; else it leads a session of its own */

    /* Optional. The node leads, and the command starts when you call child_proceed(). */
    void (*on_elected)(void *user, int64_t epoch);

    /* Optional; after each run, and when a leadership ends before one. Nothing of the command is
     * left, and the guard is held until you call child_release(). */
    void (*on_ended)(void *user, const struct child_outcome *outcome);
    void *user;
};

/* Registers the service with `group`, and copies `config`. The child lasts until warden_free(). A
 * command that ends by itself, with any status, has failed: the node yields and backs off. */
struct child *child_add(struct warden *warden, struct group *group,
                        const struct child_config *config, struct error *error);

/* Answers `on_elected`, there or later, but not after `on_ended`. */
void child_proceed(struct child *child);

/* Answers `on_ended`, there or later. */
void child_release(struct child *child);

/* Answers `on_ended` too, but keeps the leadership unless that is ending. True if it is kept; then
 * all is as after `on_elected`. */
bool child_stand_by(struct child *child);

enum child_variable {
    VARIABLE_SCHEDULED_AT,
    VARIABLE_PARTITION,
    VARIABLE_PARTITIONS,
};

/* Adds to the environment of the runs that follow. The command must not be running. */
void child_set_variable(struct child *child, enum child_variable variable, const char *value);

/* Chooses what the next stop sends instead of `stop_signal`. If it was `typed` at the terminal, our
 * own process group has had it. SIGKILL also cuts short a stop that is under way. */
void child_set_stop_signal(struct child *child, int signal_number, bool typed);

/* Passes a signal below 32 on to the command alone, if it runs. */
void child_signal(struct child *child, int signal_number);
