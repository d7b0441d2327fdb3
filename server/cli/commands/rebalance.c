#include "app/admin.h"
#include "cli/admin/print.h"
#include "cli/command.h"

struct options {
    bool dry_run;
    int64_t timeout_ms;
    bool json;
};

static const struct setting flags[] = {
    {.name = "dry-run",
     .kind = SETTING_SWITCH,
     .offset = offsetof(struct options, dry_run),
     .help = "list the moves, and make none"},
    {.name = "timeout",
     .kind = SETTING_DURATION,
     .offset = offsetof(struct options, timeout_ms),
     .fallback = "10m",
     .help = "begin no more moves after this long"},
    JSON_FLAG(struct options),
    {0},
};

static void print_moves(const cJSON *moves, bool dry_run)
{
    struct table table;
    table_start(&table, "GROUP|FROM|TO|CAUSE");
    const cJSON *move = NULL;
    cJSON_ArrayForEach (move, moves) {
        table_add_field(&table, move, "group");
        table_add_field(&table, move, "from");
        table_add_field(&table, move, "to");
        table_add_field(&table, move, "cause");
    }
    int count = cJSON_GetArraySize(moves);
    if (count > 0)
        table_print(&table);
    table_free(&table);
    print_line("%d group%s %s", count, count == 1 ? "" : "s", dry_run ? "would move" : "moved");
}

static bool rebalance(struct invocation *invocation, struct error *error)
{
    const struct options *options = invocation->options;
    struct admin admin = {.settings = invocation->settings, .on_progress = print_waiting};
    cJSON *result =
        admin_run(&admin, operation_rebalance(options->dry_run, options->timeout_ms), error);
    admin_close(&admin);
    if (result == NULL)
        return false;
    if (options->json)
        print_json(result, "\n");
    else
        print_moves(json_member(result, "moves"), options->dry_run);
    cJSON_Delete(result);
    return true;
}

const struct command command_rebalance = {
    .name = "rebalance",
    .summary = "move groups to better candidates now",
    .description =
        "A group moves to a candidate with a higher priority than its leader, or with the same one "
        "and at least two groups fewer. Each move is a handover, and few are under way at a time.",
    .example = "pgbaton rebalance --dry-run\npgbaton rebalance",
    .rank = 91,
    .topics = SETTINGS_DATABASE,
    .flags = flags,
    .options_size = sizeof(struct options),
    .run = rebalance,
};
