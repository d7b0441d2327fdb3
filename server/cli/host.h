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
    struct warden *warden;
    struct remotes *remotes;
    struct feeds *feeds;
    struct http *http; /* NULL without `listen` */
};

/* `host` must not move until host_close(). On failure nothing is left to close. */
bool host_open(struct host *host, const struct settings *settings, struct error *error);
void host_close(struct host *host);

/* What SIGHUP does: reads the TLS certificate again. */
void host_reload(struct host *host);
