#include "app/ride_report.h"

#include <stdio.h>
#include <string.h>

#include "base/check.h"
#include "base/clock.h"
#include "log/log.h"
#include "json/json.h"

#define NAMES_SIZE ((size_t)2 * PROTOCOL_WITNESSES * (LIMIT_NAME_BYTES + 2))

static const char *join_names(const struct ride_status *status, char names[static NAMES_SIZE])
{
    size_t size = 0;
    names[0] = '\0';
    for (size_t i = 0; i < status->witness_count; i++)
        size += (size_t)snprintf(names + size, NAMES_SIZE - size, "%s%.*s", i > 0 ? "," : "",
                                 LIMIT_NAME_BYTES, status->witnesses[i].id);
    return names;
}

/* Returns whether they are other sessions than before, in whatever order. */
static bool note_witnesses(struct ride_report *report, const struct ride_status *status)
{
    size_t known = 0;
    for (size_t i = 0; i < status->witness_count; i++)
        for (size_t j = 0; j < report->witness_count; j++)
            known += status->witnesses[i].session == report->witnesses[j];
    bool changed = known != status->witness_count || known != report->witness_count;
    report->witness_count = status->witness_count;
    for (size_t i = 0; i < status->witness_count; i++)
        report->witnesses[i] = status->witnesses[i].session;
    return changed;
}

void ride_report_changes(struct ride_report *report, const struct runtime *runtime)
{
    struct ride_status status = elector_ride_status(runtime_elector(runtime), clock_now_ms());
    char names[NAMES_SIZE];
    if (status.riding && !report->riding)
        log_warn("riding out a database outage", LOG_TEXT("witnesses", join_names(&status, names)),
                 LOG_NUMBER("left_ms", status.left_ms));
    else if (!status.riding && report->riding && status.left_ms > 0)
        log_info("rode out the database outage");
    else if (!status.riding && report->riding)
        log_warn("no longer riding out the database outage");
    report->riding = status.riding;

    /* A first witness is of no use until the database has answered the beat that names it. */
    if (status.witness_count > 0 && status.left_ms == 0)
        return;
    if (!note_witnesses(report, &status) || runtime_is_shutting_down(runtime))
        return;
    if (status.witness_count > 0)
        log_info("witnesses changed", LOG_TEXT("witnesses", join_names(&status, names)));
    else
        log_warn("no witness is left, so this node cannot ride out an outage");
}

void ride_report_answer(struct ride_report *report, const struct witness *witness,
                        const struct error *trouble)
{
    size_t place = 0;
    while (place < COUNT_OF(report->troubles) &&
           report->troubles[place].session != witness->session)
        place++;
    bool known = place < COUNT_OF(report->troubles);
    if (trouble->kind == (known ? report->troubles[place].kind : ERROR_NONE))
        return;
    if (!known)
        place = report->trouble_count++ % COUNT_OF(report->troubles);
    report->troubles[place].session = witness->session;
    report->troubles[place].kind = trouble->kind;
    if (trouble->kind != ERROR_NONE)
        log_warn("a node does not answer as a witness", LOG_TEXT("node", witness->id),
                 LOG_TEXT("url", witness->url), LOG_TEXT("reason", trouble->text));
}

cJSON *ride_report_json(const struct runtime *runtime)
{
    if (runtime_settings(runtime)->ride_out_ms == 0)
        return cJSON_CreateNull();
    struct ride_status status = elector_ride_status(runtime_elector(runtime), clock_now_ms());
    cJSON *json = json_object();
    json_add_integer(json, "ride_out_ms", runtime_settings(runtime)->ride_out_ms);
    json_add(json, "riding", cJSON_CreateBool(status.riding));
    json_add_integer(json, "left_ms", status.left_ms);
    cJSON *names = json_add(json, "witnesses", cJSON_CreateArray());
    for (size_t i = 0; i < status.witness_count; i++)
        CHECK(cJSON_AddItemToArray(names, cJSON_CreateString(status.witnesses[i].id)));
    return json;
}
