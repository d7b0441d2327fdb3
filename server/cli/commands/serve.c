#include "cli/command.h"

#include "app/hosted_group.h"
#include "base/text.h"
#include "cli/running_node.h"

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

static bool serve(struct invocation *invocation, struct error *error)
{
    const struct text_list *groups = &((const struct options *)invocation->options)->groups;
    struct running_node node = {0};
    bool good = running_node_open(&node, invocation->settings, error);
    for (size_t i = 0; good && i < groups->count; i++)
        good = hosted_join_at_start(&node.app, groups->items[i], error) != NULL;
    good = good && hosted_join_configured(&node.app, error) && app_run(&node.app, error);
    running_node_close(&node);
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
              SETTINGS_PROBE | SETTINGS_SERVICE | SETTINGS_STREAM,
    .flags = flags,
    .options_size = sizeof(struct options),
    .run = serve,
};
