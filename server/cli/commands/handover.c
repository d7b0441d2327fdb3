#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/check.h"
#include "base/clock.h"
#include "base/text.h"
#include "cli/admin/admin.h"
#include "cli/admin/group_view.h"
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

static cJSON *make_request(const char *group, const struct options *options)
{
    cJSON *request = admin_request("group", group);
    if (options->to != NULL)
        check_alloc(cJSON_AddStringToObject(request, "to", options->to));
    if (options->if_epoch != 0) {
        char epoch[SETTING_VALUE_SIZE];
        (void)snprintf(epoch, sizeof epoch, "%" PRId64, options->if_epoch);
        check_alloc(cJSON_AddRawToObject(request, "if_epoch", epoch));
    }
    return request;
}

/* Returns the group once it has a leader whose epoch is not `old_epoch`. */
static cJSON *await_leader(struct admin *admin, const char *name, int64_t old_epoch,
                           int64_t until_ms, struct error *error)
{
    for (;;) {
        cJSON *group = admin_call(admin, "show_group", admin_request("group", name), error);
        int64_t epoch = field_number(group, "leader_epoch");
        if ((epoch != 0 && epoch != old_epoch) ||
            (group == NULL && error->kind != ERROR_UNAVAILABLE))
            return group;
        char delay[ERROR_TEXT_SIZE];
        group_view_delay(group, delay);
        const char *why = group == NULL      ? error->text
                          : delay[0] != '\0' ? delay
                                             : "the old leader still leads";
        cJSON_Delete(group);
        if (clock_now_ms() >= until_ms) {
            error_set(error, ERROR_UNAVAILABLE, "timed out, but the handover goes on: %s", why);
            return NULL;
        }
        if (admin_progress_is_due(admin))
            admin_note("waiting: %s", why);
        admin_wait(admin, until_ms);
    }
}

static bool report(cJSON *group, bool moved, const struct options *options, struct error *error)
{
    const char *leader = field_text(group, "leader_id", "");
    if (options->to != NULL && strcmp(leader, options->to) != 0) {
        return error_set(error, ERROR_CONFLICT, "%s leads instead of %s; the history says why",
                         leader, options->to);
    }
    if (options->json) {
        output_json(group, "\n");
    } else {
        output_line("%s: %s %s with epoch %" PRId64, field_text(group, "group", ""), leader,
                    moved ? "leads" : "already leads", field_number(group, "leader_epoch"));
    }
    return true;
}

static bool handover(struct invocation *invocation, struct error *error)
{
    const struct options *options = invocation->options;
    const char *name = invocation->operands[0];
    struct admin admin = {.settings = invocation->settings};
    cJSON *move = admin_call(&admin, "handover", make_request(name, options), error);
    bool moved = field_is_true(move, "moved");
    cJSON *group = move == NULL
                       ? NULL
                       : await_leader(&admin, name, moved ? field_number(move, "from_epoch") : 0,
                                      clock_now_ms() + options->timeout_ms, error);
    bool good = group != NULL && report(group, moved, options, error);
    cJSON_Delete(group);
    cJSON_Delete(move);
    admin_close(&admin);
    return good;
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
