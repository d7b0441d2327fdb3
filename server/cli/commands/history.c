#include "cli/admin/listing.h"

static void fill(struct table *table, const cJSON *reply)
{
    const cJSON *entry = NULL;
    cJSON_ArrayForEach (entry, json_member(reply, "history")) {
        table_add_field(table, entry, "epoch");
        table_add_field(table, entry, "leader_id");
        table_add_field(table, entry, "started_at");
        table_add_field(table, entry, "ended_at");
        table_add_field(table, entry, "reason");
        table_add(table, "%s", json_text(entry, "detail", ""));
    }
}

static bool history(struct invocation *invocation, struct error *error)
{
    return listing_run(invocation, operation_history(invocation->operands[0]),
                       "EPOCH|LEADER|STARTED|ENDED|REASON|DETAIL", fill, error);
}

const struct command command_history = {
    .name = "history",
    .operands = "GROUP",
    .summary = "show who led when, and why it ended",
    .description = "The newest leadership comes first.",
    .example = "pgbaton history orders",
    .rank = 70,
    .min_operands = 1,
    .max_operands = 1,
    .topics = SETTINGS_DATABASE,
    .flags = listing_flags,
    .options_size = sizeof(struct listing_options),
    .run = history,
};
