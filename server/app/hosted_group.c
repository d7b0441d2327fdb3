#include "app/hosted_group.h"

#include <stdlib.h>

#include "app/group_stream.h"
#include "base/check.h"
#include "base/clock.h"
#include "base/text.h"

#include "feed/feed_liveness.h"

/* A joined group's group_data(). */
struct hosted_group {
    struct group_stream stream;
    const struct group_settings *settings;
    struct group_settings given[]; /* one, if they are not the node's own */
};

static const struct group_settings *settings_of(const struct app *app, const struct group *group)
{
    const struct hosted_group *hosted = group_data(group);
    return hosted ? hosted->settings : settings_group(app->settings, group_name(group));
}

struct group *hosted_join(struct app *app, const char *name, const struct group_settings *settings,
                          struct error *error)
{
    if (runtime_is_shutting_down(app->runtime)) {
        error_set(error, ERROR_UNAVAILABLE, "this node is shutting down");
        return NULL;
    }
    struct group *group = node_group(runtime_node(app->runtime), name, error);
    if (!group)
        return NULL;
    struct hosted_group *old = group_data(group);
    const struct group_settings *chosen = settings ? settings : settings_group(app->settings, name);
    if (!old && !probers_attach(app->probers, group, &chosen->probes, error))
        return NULL;
    struct group_stream stream = old ? old->stream : (struct group_stream){0};
    if (!group_stream_set_up(&stream, app->feeds, app->journals, group, chosen, error)) {
        probers_detach_if_unused(group);
        return NULL;
    }
    if (old) /* Only the timing can have changed. */
        CHECK(probers_attach(app->probers, group, &chosen->probes, NULL));

    struct hosted_group *hosted =
        check_alloc(malloc(sizeof *hosted + (settings ? sizeof *settings : 0)));
    hosted->stream = stream;
    hosted->settings = settings ? hosted->given : chosen;
    if (settings)
        hosted->given[0] = *settings;
    group_set_data(group, hosted);
    free(old);
    CHECK(group_settings_apply(chosen, group, NULL));
    group_join(group);
    return group;
}

struct group *hosted_join_at_start(struct app *app, const char *name, struct error *error)
{
    struct group *group = hosted_join(app, name, NULL, error);
    if (!group)
        error_prefix(error, "group \"%s\"", name);
    else if (text_is_dot_segment(name))
        runtime_require_group(app->runtime, name);
    return group;
}

bool hosted_join_configured(struct app *app, struct error *error)
{
    const struct settings *settings = app->settings;
    for (size_t i = 0; i < settings->group_count; i++)
        if (!hosted_join_at_start(app, settings->groups[i].name, error))
            return false;
    for (size_t i = 0; i < settings->service_count; i++) {
        const struct configured_service *service = &settings->services[i];
        struct child_config config = {
            .name = service->name, .argv = (char *const[]){"/bin/sh", "-c", service->command, 0}};
        struct group *group = hosted_join_at_start(app, service->group, error);
        if (!group || !hosted_add_command(app, group, settings_of(app, group), config, error))
            return false;
    }
    return true;
}

void hosted_leave(struct group *group)
{
    struct hosted_group *hosted = group_data(group);
    group_leave(group);
    probers_detach_if_unused(group);
    if (hosted)
        group_stream_close(&hosted->stream);
    group_set_data(group, NULL);
    free(hosted);
}

struct stream *hosted_stream(const struct group *group)
{
    const struct hosted_group *hosted = group_data(group);
    return hosted ? feed_stream(hosted->stream.feed) : NULL;
}

struct journal_writer *hosted_writer(const struct group *group)
{
    const struct hosted_group *hosted = group_data(group);
    return hosted ? hosted->stream.writer : NULL;
}

struct journal_output *hosted_output(const struct group *group)
{
    const struct hosted_group *hosted = group_data(group);
    return hosted ? hosted->stream.output : NULL;
}

const struct error *hosted_refusal(const struct group *group)
{
    return hosted_writer(group) ? journal_writer_refusal(hosted_writer(group)) : NULL;
}

struct group *hosted_prepare(struct app *app, const char *name,
                             const struct group_settings *settings, struct error *error)
{
    struct group *group = node_group(runtime_node(app->runtime), name, error);
    if (group && !group_status(group, clock_now_ms()).candidate) {
        settings = settings ? settings : settings_of(app, group);
        CHECK(group_settings_apply(settings, group, NULL));
        /* Without a stream it is always idle, and so ranks behind candidates that have input. */
        (void)feed_liveness_of(group);
        if (!probers_attach(app->probers, group, &settings->probes, error))
            return NULL;
    }
    return group;
}

struct child *hosted_add_command(struct app *app, struct group *group,
                                 const struct group_settings *settings, struct child_config config,
                                 struct error *error)
{
    config.stop_timeout_ms = settings->stop_timeout_ms;
    config.stop_signal = (int)settings->stop_signal;
    config.stops_alone = settings->stop_scope == STOP_COMMAND;
    return child_add(app->warden, group, &config, error);
}

bool hosted_put_instance(struct app *app, const char *name, struct instance_request request,
                         struct instance_call *call, struct error *error)
{
    request.group = hosted_prepare(app, name, NULL, error);
    if (!request.group)
        return false;
    request.stop_timeout_ms = settings_of(app, request.group)->stop_timeout_ms;
    bool ok = http_services_put(app->http_services, &request, call, error);
    probers_detach_if_unused(request.group);
    return ok;
}

bool hosted_delete_instance(struct app *app, const char *name, const char *service,
                            const char *instance, struct error *error)
{
    struct group *group = elector_find(app->elector, name);
    return !group || http_services_delete(app->http_services, group, service, instance, error);
}
