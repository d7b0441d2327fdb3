/* What serve, run and switch share: the runtime, the warden, the groups' streams and, if `listen`
 * is set, the HTTP API.
 *
 *     host_open(); add groups and services; runtime_run(); free your own parts; host_close(); */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "runtime/runtime.h"
#include "settings/settings.h"

struct host {
    struct runtime *runtime;
    struct supervisor *supervisor;
    struct feeds *feeds;
    struct http *http; /* NULL without `listen` */
};

/* `listen` is the address to serve, or NULL. On failure nothing is left to close. */
bool host_open(struct host *host, const struct settings *settings, const char *listen,
               struct error *error);
void host_close(struct host *host);
