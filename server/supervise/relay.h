/* What signals do to `run`, which stands in for its command.
 *
 *     `forwarded`        passed on to the command, whatever follows here
 *     `stop_signal`      stop the command with it, and resign
 *     SIGTERM, SIGINT    the same; if `stop_signal` is SIGTERM, SIGINT is sent as it came
 *     SIGHUP             `on_hangup` if set, else as SIGTERM; nothing under nohup
 *     SIGQUIT            kill the command at once, and resign
 *     SIGUSR1, SIGUSR2   passed on to the command */
#pragma once

#include <stdbool.h>

#include <uv.h>

#include "base/error.h"
#include "runtime/runtime.h"
#include "supervise/child.h"

/* The caller keeps it in place from relay_open() to relay_close(). */
struct relay {
    /* Set these before relay_open(). */
    int stop_signal;
    uint32_t forwarded; /* one bit for each signal */
    void (*on_hangup)(void *user);
    void *user;

    bool in_terminal; /* from relay_open(), for child_config */

    int fd;
    bool under_nohup;
    struct runtime *runtime;
    struct child *const *children;
    uv_poll_t readable;
};

/* Call it before runtime_new(). Signals wait from here until relay_start(). */
bool relay_open(struct relay *relay, struct error *error);

/* `children` ends with NULL, and must outlive the loop. */
void relay_start(struct relay *relay, struct runtime *runtime, struct child *const *children);

/* Call it after runtime_free(). */
void relay_close(struct relay *relay);
