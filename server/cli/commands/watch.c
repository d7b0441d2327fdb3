#include <inttypes.h>
#include <stdio.h>

#include "app/admin.h"
#include "base/clock.h"
#include "cli/admin/listing.h"

static void print_change(const char *group, const cJSON *leader, bool json)
{
    char now[TIME_TEXT_SIZE];
    clock_format(clock_wall_ms(), now);
    const char *id = json_text(leader, "leader_id", NULL);
    if (json) {
        cJSON *line = json_object();
        json_add_text(line, "group", group);
        json_add_text(line, "ts", now);
        json_add_text(line, "leader_id", id);
        json_add_text(line, "leader_url", json_text(leader, "leader_url", NULL));
        json_add_epoch(line, "leader_epoch", json_integer(leader, "leader_epoch"));
        print_json(line, "\n");
        cJSON_Delete(line);
    } else if (id == NULL) {
        print_line("%s %s: no leader", now, group);
    } else {
        print_line("%s %s: %s leads with epoch %" PRId64, now, group, id,
                   json_integer(leader, "leader_epoch"));
    }
}

static bool watch(struct invocation *invocation, struct error *error)
{
    const struct listing_options *options = invocation->options;
    const char *group = invocation->operands[0];
    struct admin admin = {.settings = invocation->settings};
    int64_t shown_epoch = -1;
    bool was_down = false;
    while (fflush(stdout) == 0) {
        cJSON *leader = admin_run(&admin, operation_show_leader(group), error);
        bool down = leader == NULL && error->kind != ERROR_NOT_FOUND;
        if (down && shown_epoch < 0) {
            admin_close(&admin);
            return false;
        }
        if (down && !was_down)
            print_note("%s; retrying", error->text);
        else if (was_down && !down)
            print_note("the database is back");
        else if (leader == NULL && shown_epoch < 0)
            print_note("%s; waiting for it", error->text);
        was_down = down;
        int64_t epoch = json_integer(leader, "leader_epoch");
        if (!down && epoch != shown_epoch) {
            shown_epoch = epoch;
            print_change(group, leader, options->json);
        } else {
            admin_wait(&admin, TIME_NEVER);
        }
        cJSON_Delete(leader);
    }
    admin_close(&admin);
    return true;
}

const struct command command_watch = {
    .name = "watch",
    .operands = "GROUP",
    .summary = "print one line per change of leader",
    .description = "It prints the present leader first, and goes on through database outages. A "
                   "leadership that ends before it is seen appears only in the history.",
    .example = "pgbaton watch orders --json",
    .rank = 60,
    .min_operands = 1,
    .max_operands = 1,
    .topics = SETTINGS_DATABASE,
    .flags = listing_flags,
    .options_size = sizeof(struct listing_options),
    .run = watch,
};
