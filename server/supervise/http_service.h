/* Singleton services that run in other programs: the logic of the one-call protocol, without its
 * transport. Each time promised to a client is told to the warden before the client. */
#pragma once

#include "base/error.h"
#include "runtime/runtime.h"
#include "supervise/instance_call.h"
#include "supervise/warden.h"

struct http_services;
struct service_instance;

struct http_services *http_services_new(struct runtime *runtime, struct warden *warden);

/* After runtime_run(), and before warden_free(). Calls that still wait are dropped unanswered, and
 * may still be cancelled. NULL is fine. */
void http_services_free(struct http_services *all);

/* Registers, renews and acknowledges. The answer comes at once if `run` differs from `running` or
 * the call ends the work, else at the next beat, and within a quarter of a lease even without one.
 * Fails, with no answer, on a bad name or instance, on the name of a service of another kind
 * (ERROR_CONFLICT) and past LIMIT_SERVICES services or instances. */
bool http_services_put(struct http_services *all, const struct instance_request *request,
                       struct instance_call *call, struct error *error);

/* The client has gone. Does nothing if the call is not waiting. */
void http_services_cancel(struct instance_call *call);

/* The process has died: the instances that name it are removed, without waiting out the time that
 * they were promised. Those that ran have failed. */
void http_services_end_process(struct http_services *all, pid_t pid);

/* The instance has stopped for good. Safe to repeat: an unknown one is no error. */
bool http_services_delete(struct http_services *all, struct group *group, const char *name,
                          const char *instance, struct error *error);
