/* The node's side of its warden, a second process that acts when the node cannot.
 *
 *     node ── warden ── keeper ── command ── its descendants        (one keeper per child service)
 *
 * Each of the first three is a subreaper and knows each command's deadline, so any one of them that
 * still runs is enough to end the work in time. They talk through shared memory
 * (supervise/shared_state.h), so none ever waits for another. When the node dies, the warden makes
 * sure that every command is dead, waits out the times promised to HTTP services, and ends the
 * node's session.
 *
 * From warden_new() on, this module reaps every child of the process. */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "runtime/runtime.h"

struct warden;

/* The warden is this same program, executed under another name. If `argv` is that of a warden, this
 * runs as one and never returns. Call it after uv_setup_args(). */
void warden_process_main(int argc, char **argv);

/* Call it before runtime_run(). The process is started when the loop begins, and again whenever it
 * dies or freezes. */
struct warden *warden_new(struct runtime *runtime, struct error *error);

/* Call it after runtime_run() and before runtime_free(). Frees the children too. NULL is fine. */
void warden_free(struct warden *warden);

/* Sets until when work outside this process may run. It is in force when the call returns. */
void warden_promise(struct warden *warden, int64_t until_ms);
