#include <inttypes.h>
#include <stdio.h>

#include "base/limits.h"
#include "cli/doctor/doctor.h"

#define WARNING_RATIO 0.8

/* Returns how many of the journal's consumers are in trouble. */
static int check_consumers(struct findings *findings, const char *group, const cJSON *journal)
{
    const char *advice =
        "start it or speed it up, or raise `journal` and `journal-size`; remove one "
        "that is no longer used with `pgbaton sink GROUP --forget NAME`";
    int troubled = 0;
    const cJSON *consumer = NULL;
    cJSON_ArrayForEach (consumer, json_member(journal, "consumers")) {
        const char *name = json_text(consumer, "name", "");
        double ratio = cJSON_GetNumberValue(json_member(consumer, "lag_ratio"));
        if (ratio < WARNING_RATIO)
            continue;
        troubled++;
        if (json_is_true(consumer, "overtaken")) {
            findings_add(findings, "consumers", FINDING_WARNING,
                         "go on with `sink --skip-gaps`, or remove it with `pgbaton sink GROUP "
                         "--forget NAME`",
                         "group %s: consumer %s has been overtaken, and has missed tuples", group,
                         name);
        } else {
            findings_add(findings, "consumers", FINDING_WARNING, advice,
                         "group %s: consumer %s is about to be overtaken: it lags by %" PRId64
                         " tuples, %.0f%% of what the journal keeps",
                         group, name, json_integer(consumer, "lag_tuples"), ratio * 100);
        }
    }
    return troubled;
}

static bool check_snapshots(struct findings *findings, struct admin *admin, struct error *error)
{
    cJSON *reply = admin_run(admin, operation_old_snapshots(), error);
    if (reply == NULL)
        return false;
    const cJSON *holders = json_member(reply, "holders");
    const cJSON *holder = NULL;
    cJSON_ArrayForEach (holder, holders) {
        findings_add(findings, "snapshots", FINDING_WARNING,
                     "end it: until then vacuum cannot free what the journals prune, and their "
                     "tables grow",
                     "%s holds a snapshot that is %" PRId64 " transactions old",
                     json_text(holder, "holder", ""), json_integer(holder, "transactions"));
    }
    if (cJSON_GetArraySize(holders) == 0)
        findings_add(findings, "snapshots", FINDING_OK, NULL, "no old one holds up vacuum");
    cJSON_Delete(reply);
    return true;
}

static bool check_all(struct findings *findings, struct admin *admin, struct error *error)
{
    int journals = 0;
    int troubled = 0;
    char after[LIMIT_NAME_BYTES + 1] = "";
    do {
        cJSON *page = admin_run(admin, operation_list_journals(after), error);
        /* A schema that has yet to be upgraded has no journals. */
        if (page == NULL)
            return error->kind == ERROR_NOT_FOUND;
        const cJSON *item = NULL;
        cJSON_ArrayForEach (item, json_member(page, "journals")) {
            journals++;
            troubled += check_consumers(findings, json_text(item, "group", ""),
                                        json_member(item, "journal"));
        }
        (void)snprintf(after, sizeof after, "%s", json_text(page, "next", ""));
        cJSON_Delete(page);
    } while (after[0] != '\0');

    if (journals > 0 && troubled == 0)
        findings_add(findings, "consumers", FINDING_OK, NULL, "none is about to be overtaken");
    return journals == 0 || check_snapshots(findings, admin, error);
}

void doctor_check_journals(struct findings *findings, struct admin *admin)
{
    struct error error;
    if (!check_all(findings, admin, &error)) {
        findings_add(findings, "consumers", FINDING_FAILURE,
                     "look at the server's log, and try again", "cannot read the journals: %s",
                     error.text);
    }
}
