/* What serve, run and switch share: an app and, if `listen` is set, the HTTP API on top of it. */
#pragma once

#include <stdbool.h>

#include "app/app.h"
#include "base/error.h"
#include "cli/parent.h"
#include "settings/settings.h"

struct running_node {
    struct app app;
    struct parent parent;
    struct http *http; /* NULL without `listen` */
};

/* `node` starts as all zero, and must not move. Close it after a failure too. */
bool running_node_open(struct running_node *node, const struct settings *settings,
                       struct error *error);
void running_node_close(struct running_node *node);

/* What SIGHUP does: see http_reload(). It takes a `struct running_node`. */
void running_node_reload(void *node);
