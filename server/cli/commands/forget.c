#include "app/admin.h"
#include "cli/admin/print.h"
#include "cli/command.h"

struct options {
    bool journal;
    bool json;
};

static const struct setting flags[] = {
    {.name = "journal",
     .kind = SETTING_SWITCH,
     .offset = offsetof(struct options, journal),
     .help = "delete its journal too; without this, a group that has one is refused"},
    JSON_FLAG(struct options),
    {0},
};

static bool forget(struct invocation *invocation, struct error *error)
{
    const struct options *options = invocation->options;
    const char *name = invocation->operands[0];
    struct admin admin = {.settings = invocation->settings};
    cJSON *reply = admin_run(&admin, operation_forget(name, options->journal), error);
    admin_close(&admin);
    if (reply == NULL)
        return false;
    if (options->json)
        print_json(reply, "\n");
    else
        print_line("%s is forgotten", name);
    cJSON_Delete(reply);
    return true;
}

const struct command command_forget = {
    .name = "forget",
    .operands = "GROUP",
    .summary = "remove a group that has no candidates",
    .description = "Its history, its pin and the keys of run --once go with it. A node that joins "
                   "it later makes it anew, with higher epochs.",
    .example = "pgbaton forget old-reports\npgbaton forget old-orders --journal",
    .rank = 93,
    .min_operands = 1,
    .max_operands = 1,
    .topics = SETTINGS_DATABASE,
    .flags = flags,
    .options_size = sizeof(struct options),
    .run = forget,
};
