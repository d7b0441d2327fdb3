#include "cli/admin/listing.h"

#include "app/admin.h"

const struct setting listing_flags[] = {JSON_FLAG(struct listing_options), {0}};

bool listing_run(const struct invocation *invocation, struct operation operation,
                 const char *heading, void (*fill)(struct table *table, const cJSON *reply),
                 struct error *error)
{
    const struct listing_options *options = invocation->options;
    struct admin admin = {.settings = invocation->settings};
    cJSON *reply = admin_run(&admin, operation, error);
    admin_close(&admin);
    if (reply == NULL)
        return false;
    if (options->json) {
        print_json(reply, "\n");
    } else {
        struct table table;
        table_start(&table, heading);
        fill(&table, reply);
        table_print(&table);
        table_free(&table);
    }
    cJSON_Delete(reply);
    return true;
}
