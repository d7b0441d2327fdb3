#include <string.h>

#include "cli/admin/listing.h"
#include "cli/admin/witness_view.h"

static bool is_running(const cJSON *reply, const char *id)
{
    const cJSON *node = NULL;
    cJSON_ArrayForEach (node, json_member(reply, "nodes"))
        if (strcmp(json_text(node, "id", ""), id) == 0)
            return true;
    return false;
}

static void fill(struct table *table, const cJSON *reply)
{
    const cJSON *node = NULL;
    cJSON_ArrayForEach (node, json_member(reply, "nodes")) {
        table_add_field(table, node, "id");
        table_add_field(table, node, "groups_led");
        table_add_lease(table, node);
        table_add_field(table, node, "started_at");
        table_add_field(table, node, "version");
        table_add_field(table, node, "host");
        table_add_field(table, node, "url");
        char closing[ERROR_TEXT_SIZE];
        operation_name_closing(node, json_integer(node, "groups_closing"), closing);
        bool drained = json_is_true(node, "drained");
        char witnesses[ERROR_TEXT_SIZE];
        witness_view_describe(node, witnesses);
        table_add(table, "%s%s%s%s%s%s", drained ? "drained" : "",
                  drained && closing[0] ? ", " : "", closing[0] ? "still closing " : "", closing,
                  (drained || closing[0]) && witnesses[0] ? "; " : "", witnesses);
    }
    cJSON_ArrayForEach (node, json_member(reply, "drained")) {
        if (!cJSON_IsString(node) || is_running(reply, node->valuestring))
            continue;
        table_add(table, "%s", node->valuestring);
        for (size_t column = 2; column < table->columns; column++)
            table_add(table, "-");
        table_add(table, "drained, not running");
    }
}

static bool nodes(struct invocation *invocation, struct error *error)
{
    return listing_run(invocation, operation_nodes(),
                       "NODE|LEADS|LEASE LEFT|STARTED|VERSION|HOST|URL|NOTE", fill, error);
}

const struct command command_nodes = {
    .name = "nodes",
    .summary = "list the running nodes, and the drained names",
    .rank = 100,
    .topics = SETTINGS_DATABASE,
    .flags = listing_flags,
    .options_size = sizeof(struct listing_options),
    .run = nodes,
};
