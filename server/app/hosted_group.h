/* A group on this node: its settings, its candidacy, its stream and its services. A node becomes a
 * candidate by joining, or by having a service in the group. */
#pragma once

#include <stdbool.h>

#include "app/app.h"
#include "base/error.h"
#include "election/group.h"
#include "journal/output.h"
#include "journal/writer.h"
#include "stream/stream.h"
#include "supervise/child.h"
#include "supervise/http_service.h"
#include "supervise/prober.h"

/* Makes the node a candidate with a stream, or changes the settings if it has one. `settings` is
 * copied; NULL stands for the node's own for that group. On failure nothing has changed. */
struct group *hosted_join(struct app *app, const char *name, const struct group_settings *settings,
                          struct error *error);

/* hosted_join() for a group that a flag or the settings file names. A name that is bad unless the
 * database has it already ends the run once that is known. */
struct group *hosted_join_at_start(struct app *app, const char *name, struct error *error);

/* Joins every group of the settings file, and adds its services. */
bool hosted_join_configured(struct app *app, struct error *error);

/* Resigns, stops being a candidate and forgets the settings that hosted_join() was given. Once the
 * output has stopped, the stream's cursors end, its producers fail and its tuples are gone. */
void hosted_leave(struct group *group);

/* NULL unless the group is joined. Do not keep the pointer. */
struct stream *hosted_stream(const struct group *group);

/* The same for a group that is joined with a journal; after a refusal it has no output. */
struct journal_writer *hosted_writer(const struct group *group);
struct journal_output *hosted_output(const struct group *group);

/* Why the group's journal has refused this node, which has therefore left the election; or NULL.
 * It holds until the group is left or joined again. */
const struct error *hosted_refusal(const struct group *group);

/* The group `name`, ready for a service to be added. It does not join. `settings` is as
 * for hosted_join(), but is not kept. */
struct group *hosted_prepare(struct app *app, const char *name,
                             const struct group_settings *settings, struct error *error);

/* child_add(), with what `settings` says of stopping. */
struct child *hosted_add_command(struct app *app, struct group *group,
                                 const struct group_settings *settings, struct child_config config,
                                 struct error *error);

/* http_services_put() and http_services_delete(), for the group `name`, which fills in the
 * request's `group` and `stop_timeout_ms`. */
bool hosted_put_instance(struct app *app, const char *name, struct instance_request request,
                         struct instance_call *call, struct error *error);
bool hosted_delete_instance(struct app *app, const char *name, const char *service,
                            const char *instance, struct error *error);
