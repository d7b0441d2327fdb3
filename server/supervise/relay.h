/* What signals do to `run`, which stands in for its command.
 *
 *     SIGTERM, SIGINT    stop the command with that signal, and resign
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
    bool in_terminal; /* from relay_open(), for child_config */
    void (*on_hangup)(void *user);
    void *user;

    int fd;
    bool under_nohup;
    struct runtime *runtime;
    struct child *child;
    uv_poll_t readable;
};

/* Call it before runtime_new(). Signals wait from here until relay_start(). */
bool relay_open(struct relay *relay, struct error *error);
void relay_start(struct relay *relay, struct runtime *runtime, struct child *child);

/* Call it after runtime_free(). */
void relay_close(struct relay *relay);
