/* A node on a libuv loop, for serve, run and switch. It drives the node, logs its events (no other
 * module needs to), handles signals and tells systemd when the node is ready.
 *
 *     runtime_new(); start the other parts; runtime_run(); free those parts; runtime_free();
 *
 * A part may call group_*() and service_*() from any callback of the loop: the node is stepped
 * before the loop next waits. A part's free function uv_close()s its handles and releases their
 * memory in the close callbacks, which run in runtime_free(). */
#pragma once

#include <stdbool.h>

#include <uv.h>

#include "base/error.h"
#include "node/node.h"
#include "settings/settings.h"

struct runtime;

/* `settings` must outlive the runtime. `url` is where others reach this node, or NULL. */
struct runtime *runtime_new(const struct settings *settings, const char *url, bool observe_all,
                            struct error *error);

/* Frees the node, which fails the queries that still wait, and then runs the close callbacks. */
void runtime_free(struct runtime *runtime);

uv_loop_t *runtime_loop(struct runtime *runtime);
struct node *runtime_node(const struct runtime *runtime);
struct elector *runtime_elector(const struct runtime *runtime);
const struct settings *runtime_settings(const struct runtime *runtime);

/* Makes the run fail if the database turns out to refuse this name: it cannot store it, or it is a
 * new "." or "..". For any other group that is only logged. */
void runtime_require_group(struct runtime *runtime, const char *name);

/* Calls `hook` on SIGHUP, which otherwise does nothing. For other signals, and for a second hook
 * on this one, start a uv_signal_t of your own. */
void runtime_on_reload(struct runtime *runtime, void (*hook)(void *user), void *user);

/* After the node has shut down, the loop runs on until the time that `hook` returns. It is asked
 * before each wait. */
void runtime_delay_stop(struct runtime *runtime, int64_t (*hook)(void *user), void *user);

/* Runs the loop until the node has shut down. False after runtime_fail(), and when the database
 * refused at first start. */
bool runtime_run(struct runtime *runtime, struct error *error);

/* Resigns in order; runtime_run() returns once every service has closed. Safe to repeat. */
void runtime_shut_down(struct runtime *runtime);
bool runtime_is_shutting_down(const struct runtime *runtime);

/* runtime_shut_down(), after which runtime_run() fails with the first such error. */
void runtime_fail(struct runtime *runtime, const struct error *error);
