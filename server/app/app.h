/* The layer under the commands and the HTTP API, which only parse and print. An app is a node with
 * all that it needs to host groups (app/hosted_group.h) and to run operations (app/task.h).
 *
 *     app_open(); host groups; app_run(); free your own parts; app_close(); */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "app/subscriber/subscribers.h"
#include "base/error.h"
#include "runtime/runtime.h"
#include "settings/settings.h"

struct app {
    const struct settings *settings;
    struct runtime *runtime;
    struct elector *elector;
    struct node_client *node_client; /* NULL unless it serves HTTP */
    struct subscribers subscribers;

    /* For this folder only. */
    struct warden *warden;
    struct http_client *http_client;
    struct witness_calls *witness_calls; /* NULL without `ride-out` */
    struct probers *probers;
    LIST_HEAD(, scheduler) schedulers;
    struct feeds *feeds;
    struct journals *journals;
    struct journal_survey *survey;       /* the one under way, or NULL */
    struct http_services *http_services; /* NULL unless it serves HTTP */
};

/* `url` is where others reach the node, or NULL. A node that serves HTTP follows every group of its
 * path. Call app_close() after a failure too. */
bool app_open(struct app *app, const struct settings *settings, const char *url,
              struct error *error);
void app_close(struct app *app);

/* runtime_run(), which also fails if tuples have been lost. */
bool app_run(struct app *app, struct error *error);

/* The process has died, and with it the work of the service instances that name it. */
void app_end_services_of(struct app *app, pid_t pid);

/* What the tuples of all groups take. */
size_t app_memory_bytes(const struct app *app);

/* Why the node cannot take part in elections at present, or NULL if it can. */
const char *app_why_not_ready(const struct app *app);
