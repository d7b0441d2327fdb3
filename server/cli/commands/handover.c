#include <inttypes.h>

#include "app/admin.h"
#include "base/text.h"
#include "cli/admin/print.h"
#include "cli/command.h"

struct options {
    char *to;
    int64_t if_epoch;
    int64_t timeout_ms;
    bool json;
};

static bool check_to(const char *id, struct error *error)
{
    return text_check_name("the node's name", id, error);
}

static const struct setting flags[] = {
    {.name = "to",
     .kind = SETTING_TEXT,
     .offset = offsetof(struct options, to),
     .min = 1,
     .placeholder = "ID",
     .check = check_to,
     .help = "the node that is to lead (default the best other candidate)"},
    {.name = "if-epoch",
     .kind = SETTING_INTEGER,
     .offset = offsetof(struct options, if_epoch),
     .min = 1,
     .help = "do it only while this epoch leads"},
    {.name = "timeout",
     .kind = SETTING_DURATION,
     .offset = offsetof(struct options, timeout_ms),
     .fallback = "1m",
     .help = "how long to wait for the new leader"},
    JSON_FLAG(struct options),
    {0},
};

static bool handover(struct invocation *invocation, struct error *error)
{
    const struct options *options = invocation->options;
    const char *name = invocation->operands[0];
    struct admin admin = {.settings = invocation->settings, .on_progress = print_waiting};
    cJSON *group = admin_run(
        &admin, operation_handover(name, options->to, options->if_epoch, options->timeout_ms),
        error);
    admin_close(&admin);
    if (group == NULL)
        return false;
    if (options->json) {
        print_json(group, "\n");
    } else {
        print_line("%s: %s %s with epoch %" PRId64, name, json_text(group, "leader_id", ""),
                   admin.moved ? "leads" : "already leads", json_integer(group, "leader_epoch"));
    }
    cJSON_Delete(group);
    return true;
}

const struct command command_handover = {
    .name = "handover",
    .operands = "GROUP",
    .summary = "move the leadership, and wait until it has moved",
    .description = "The leader closes its services before the next one starts. With --to or "
                   "--if-epoch, repeating the command does not move the group again.",
    .example = "pgbaton handover orders --to node-b",
    .rank = 80,
    .min_operands = 1,
    .max_operands = 1,
    .topics = SETTINGS_DATABASE,
    .flags = flags,
    .options_size = sizeof(struct options),
    .run = handover,
};
