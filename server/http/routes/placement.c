/* Pinning, forgetting and rebalancing groups. */
#include "http/query.h"
#include "http/reply.h"
#include "http/routes/handlers.h"

#define PIN_TIMEOUT_MS 60000
#define REBALANCE_TIMEOUT_MS 600000

static const struct setting timeout_row = {
    .name = "timeout", .kind = SETTING_DURATION, .min = 1, .max = LIMIT_WAIT_MAX_MS};

static bool read_duration_of_pin(const struct request *request, int64_t *for_ms,
                                 struct error *error)
{
    static const struct setting row = {
        .name = "for", .kind = SETTING_DURATION, .min = 1, .max = LIMIT_PIN_MAX_MS};
    const cJSON *field = json_member(request->json, row.name);
    return !field || setting_parse_json(&row, for_ms, field, error) ||
           error_prefix(error, "%s", row.name);
}

void handle_pin(struct request *request)
{
    static const char *const fields[] = {"to", "for", NULL};
    const char *to = NULL;
    int64_t for_ms = 0;
    int64_t timeout_ms = PIN_TIMEOUT_MS;
    struct error error;
    if (request_check_fields(request, fields, &error) &&
        request_name_field(request, "to", &to, &error) &&
        read_duration_of_pin(request, &for_ms, &error) &&
        request_value(request, &timeout_row, &timeout_ms, &error))
        query_start(request, operation_pin(request->group, to, for_ms, timeout_ms), pass_on_group);
    else
        reply_error(request, &error);
}

void handle_unpin(struct request *request)
{
    query_start(request, operation_unpin(request->group), pass_on_group);
}

void handle_forget(struct request *request)
{
    static const struct setting journal_row = {.name = "journal", .kind = SETTING_SWITCH};
    bool with_journal = false;
    struct error error;
    if (request_value(request, &journal_row, &with_journal, &error))
        query_start(request, operation_forget(request->group, with_journal), query_pass_on);
    else
        reply_error(request, &error);
}

void handle_rebalance(struct request *request)
{
    static const struct setting dry_run_row = {.name = "dry_run", .kind = SETTING_SWITCH};
    bool dry_run = false;
    int64_t timeout_ms = REBALANCE_TIMEOUT_MS;
    struct error error;
    /* A dry run that is asked for in the body must not be taken for a real one. */
    if (request_check_fields(request, NULL, &error) &&
        request_value(request, &dry_run_row, &dry_run, &error) &&
        request_value(request, &timeout_row, &timeout_ms, &error))
        query_start(request, operation_rebalance(dry_run, timeout_ms), query_pass_on);
    else
        reply_error(request, &error);
}
