#include "app/admin.h"
#include "cli/admin/print.h"
#include "cli/command.h"

struct options {
    bool undo;
    int64_t timeout_ms;
    bool json;
};

static const struct setting flags[] = {
    {.name = "undo",
     .kind = SETTING_SWITCH,
     .offset = offsetof(struct options, undo),
     .help = "let the node lead again; groups move back only by rebalancing"},
    {.name = "timeout",
     .kind = SETTING_DURATION,
     .offset = offsetof(struct options, timeout_ms),
     .fallback = "1m",
     .help = "how long to wait for its services to close"},
    JSON_FLAG(struct options),
    {0},
};

static bool drain(struct invocation *invocation, struct error *error)
{
    const struct options *options = invocation->options;
    const char *id = invocation->operands[0];
    struct admin admin = {.settings = invocation->settings, .on_progress = print_waiting};
    cJSON *reply = admin_run(&admin,
                             options->undo ? operation_set_drained(id, false)
                                           : operation_drain(id, options->timeout_ms),
                             error);
    admin_close(&admin);
    if (reply == NULL)
        return false;
    if (!json_is_true(reply, "live"))
        print_note("no node named \"%s\" is running; pgbaton nodes lists those that are", id);
    if (options->json)
        print_json(reply, "\n");
    else
        print_line("%s %s", id, options->undo ? "may lead again" : "is drained");
    cJSON_Delete(reply);
    return true;
}

const struct command command_drain = {
    .name = "drain",
    .operands = "ID",
    .summary = "move all groups off a node name, also across restarts",
    .description = "It waits until the node has closed all its services. The name stays drained "
                   "until --undo.",
    .example = "pgbaton drain node-a\npgbaton drain node-a --undo",
    .rank = 90,
    .min_operands = 1,
    .max_operands = 1,
    .topics = SETTINGS_DATABASE,
    .flags = flags,
    .options_size = sizeof(struct options),
    .run = drain,
};
