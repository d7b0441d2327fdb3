#include "cli/command.h"
#include "cli/host.h"

#include "base/text.h"
#include "feed/feed.h"
#include "supervise/child.h"

struct options {
    struct text_list groups;
};

static bool check_group(const char *name, struct error *error)
{
    return text_check_name("the group's name", name, error);
}

static const struct setting flags[] = {
    {.name = "group",
     .kind = SETTING_LIST,
     .offset = offsetof(struct options, groups),
     .placeholder = "GROUP",
     .check = check_group,
     .from_environment = true,
     .help = "be a candidate of this group"},
    {0},
};

static struct group *join(struct host *host, const char *name, struct error *error)
{
    const struct group_settings *settings = settings_group(runtime_settings(host->runtime), name);
    char json[GROUP_SETTINGS_JSON_SIZE];
    struct group_options options = group_settings_options(settings, json);
    struct group *group = elector_group(runtime_elector(host->runtime), name, error);
    if (group == NULL || !feed_join(host->feeds, group, &options, &settings->stream, error)) {
        error_prefix(error, "group \"%s\"", name);
        return NULL;
    }
    return group;
}

static bool add_service(struct host *host, const struct configured_service *service,
                        struct error *error)
{
    const struct settings *settings = runtime_settings(host->runtime);
    const struct child_config config = {
        .name = service->name,
        .argv = (char *const[]){"/bin/sh", "-c", service->command, NULL},
        .stop_timeout_ms = settings_group(settings, service->group)->stop_timeout_ms,
    };
    struct group *group = join(host, service->group, error);
    return group != NULL && child_add(host->warden, group, &config, error) != NULL;
}

static bool serve(struct invocation *invocation, struct error *error)
{
    const struct settings *settings = invocation->settings;
    const struct options *options = invocation->options;
    struct host host;
    if (!host_open(&host, settings, error))
        return false;
    bool good = true;
    for (size_t i = 0; good && i < options->groups.count; i++)
        good = join(&host, options->groups.items[i], error) != NULL;
    for (size_t i = 0; good && i < settings->group_count; i++)
        good = join(&host, settings->groups[i].name, error) != NULL;
    for (size_t i = 0; good && i < settings->service_count; i++)
        good = add_service(&host, &settings->services[i], error);
    good = good && runtime_run(host.runtime, error);
    host_close(&host);
    return good;
}

const struct command command_serve = {
    .name = "serve",
    .summary = "run a node with the HTTP API",
    .description = "The node is a candidate of each --group and of each group in the --config "
                   "file, whose services it runs while it leads. More groups can be joined over "
                   "HTTP. SIGTERM and SIGINT resign in order.",
    .example = "pgbaton serve --db postgres://app@db/app --group orders\n"
               "pgbaton serve --config /etc/pgbaton/pgbaton.ini",
    .rank = 10,
    .topics = SETTINGS_DATABASE | SETTINGS_NODE | SETTINGS_LISTEN | SETTINGS_SERVER | SETTINGS_LOG |
              SETTINGS_SERVICE | SETTINGS_STREAM,
    .flags = flags,
    .options_size = sizeof(struct options),
    .run = serve,
};
