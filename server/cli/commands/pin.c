#include "app/admin.h"
#include "base/limits.h"
#include "base/text.h"
#include "cli/admin/group_view.h"
#include "cli/command.h"

struct options {
    char *to;
    int64_t for_ms;
    bool undo;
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
     .help = "the only node name that may lead (default the leader's)"},
    {.name = "for",
     .kind = SETTING_DURATION,
     .offset = offsetof(struct options, for_ms),
     .min = 1,
     .max = LIMIT_PIN_MAX_MS,
     .help = "let the pin lapse after this long (default never)"},
    {.name = "undo",
     .kind = SETTING_SWITCH,
     .offset = offsetof(struct options, undo),
     .help = "let any candidate lead again"},
    {.name = "timeout",
     .kind = SETTING_DURATION,
     .offset = offsetof(struct options, timeout_ms),
     .fallback = "1m",
     .help = "how long to wait for the group to move"},
    JSON_FLAG(struct options),
    {0},
};

static bool pin(struct invocation *invocation, struct error *error)
{
    const struct options *options = invocation->options;
    const char *name = invocation->operands[0];
    if (options->undo && (options->to || options->for_ms != 0))
        return error_set(error, ERROR_INVALID, "--undo takes neither --to nor --for");
    struct admin admin = {.settings = invocation->settings, .on_progress = print_waiting};
    cJSON *group = admin_run(
        &admin,
        options->undo ? operation_unpin(name)
                      : operation_pin(name, options->to, options->for_ms, options->timeout_ms),
        error);
    admin_close(&admin);
    if (group == NULL)
        return false;
    char text[ERROR_TEXT_SIZE];
    operation_why_no_leader(group, text);
    if (text[0] != '\0' && !options->undo)
        print_note("%s has no leader now: %s", name, text);
    if (options->json)
        print_json(group, "\n");
    else
        print_line("%s is %s", name, group_view_pin(group, text) ? text : "not pinned");
    cJSON_Delete(group);
    return true;
}

const struct command command_pin = {
    .name = "pin",
    .operands = "GROUP",
    .summary = "let only one node name lead a group",
    .description = "While that node cannot lead, the group has no leader. If another leads now, it "
                   "hands the group over. A later handover takes the pin along.",
    .example =
        "pgbaton pin orders --for 1h\npgbaton pin orders --to node-b\npgbaton pin orders --undo",
    .rank = 92,
    .min_operands = 1,
    .max_operands = 1,
    .topics = SETTINGS_DATABASE,
    .flags = flags,
    .options_size = sizeof(struct options),
    .run = pin,
};
