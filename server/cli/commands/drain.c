#include <inttypes.h>
#include <poll.h>
#include <stdio.h>

#include "base/check.h"
#include "base/clock.h"
#include "cli/admin/admin.h"
#include "cli/admin/output.h"
#include "cli/command.h"

/* Each look counts all the node's groups, and each batch that moves would prompt another. */
#define REST_FACTOR 4
#define REST_MAX_MS 500

struct options {
    bool undo;
    int64_t timeout_ms;
    bool json;
};

static const struct setting flags[] = {
    {.name = "undo",
     .kind = SETTING_SWITCH,
     .offset = offsetof(struct options, undo),
     .help = "let the node lead again; no group moves back by itself"},
    {.name = "timeout",
     .kind = SETTING_DURATION,
     .offset = offsetof(struct options, timeout_ms),
     .fallback = "1m",
     .help = "how long to wait for its services to close"},
    JSON_FLAG(struct options),
    {0},
};

/* Returns the last reply, once the node holds no group. */
static cJSON *await_drained(struct admin *admin, const char *id, const struct options *options,
                            struct error *error)
{
    int64_t until_ms = clock_now_ms() + options->timeout_ms;
    for (bool first = true;; first = false) {
        cJSON *request = admin_request("id", id);
        if (first)
            check_alloc(cJSON_AddBoolToObject(request, "drained", !options->undo));
        int64_t asked_ms = clock_now_ms();
        cJSON *reply = admin_call(admin, "drain", request, error);
        int64_t took_ms = clock_now_ms() - asked_ms;
        if (reply != NULL && !first && !field_is_true(reply, "drained")) {
            cJSON_Delete(reply);
            error_set(error, ERROR_CONFLICT, "the drain of %s was undone before it finished", id);
            return NULL;
        }
        int64_t held = field_number(reply, "guards_held");
        if (reply == NULL ? first || error->kind != ERROR_UNAVAILABLE : options->undo || held == 0)
            return reply;
        if (reply != NULL) {
            error_set(error, ERROR_UNAVAILABLE, "%s is still closing %" PRId64 " group%s", id, held,
                      held == 1 ? "" : "s");
        }
        cJSON_Delete(reply);
        if (clock_now_ms() >= until_ms) {
            error_prefix(error, "timed out, but the drain goes on");
            return NULL;
        }
        if (admin_progress_is_due(admin))
            admin_note("waiting: %s", error->text);
        (void)poll(NULL, 0, (int)time_min(took_ms * REST_FACTOR, REST_MAX_MS));
        admin_wait(admin, until_ms);
    }
}

static bool drain(struct invocation *invocation, struct error *error)
{
    const struct options *options = invocation->options;
    const char *id = invocation->operands[0];
    struct admin admin = {.settings = invocation->settings};
    cJSON *reply = await_drained(&admin, id, options, error);
    admin_close(&admin);
    if (reply == NULL)
        return false;
    if (!field_is_true(reply, "live"))
        admin_note("no node named \"%s\" is running; pgbaton nodes lists those that are", id);
    if (options->json)
        output_json(reply, "\n");
    else
        output_line("%s %s", id, options->undo ? "may lead again" : "is drained");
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
