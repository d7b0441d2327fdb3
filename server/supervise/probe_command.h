/* Runs the shell command of a probe, under a keeper as a service's is. So no process of it outlives
 * its time limit, the command itself or the node. Private to this module. */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "base/limits.h"
#include "election/group.h"
#include "supervise/warden.h"

struct probe_command;

/* `failure` is NULL for exit status 0. Otherwise it says how the command ended, and what it last
 * wrote. */
typedef void probe_command_done(void *user, const char *failure);

/* Copies `command`. Fails past LIMIT_SERVICES. */
struct probe_command *probe_command_open(struct warden *warden, const char *command,
                                         probe_command_done *done, void *user, struct error *error);

/* Begins a try, which is killed at `until_ms`. `done` runs unless it is killed or cancelled. */
void probe_command_start(struct probe_command *probe, const struct group *group, int64_t until_ms);

/* Runs `done` now if the try has ended. */
void probe_command_poll(struct probe_command *probe);

/* The end of what the try has written so far, as printable text. */
void probe_command_last_words(const struct probe_command *probe,
                              char words[static LIMIT_PROBE_OUTPUT_BYTES + 1]);

/* Kills the try, if there is one. */
void probe_command_cancel(struct probe_command *probe);

/* Cancels, and leaves the keeper to the next probe with the same command. */
void probe_command_close(struct probe_command *probe);
