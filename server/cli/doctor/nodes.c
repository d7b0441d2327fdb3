#include <stdio.h>
#include <string.h>

#include "base/check.h"
#include "base/clock.h"
#include "base/limits.h"
#include "cli/doctor/doctor.h"

#define GROUPS_NAMED 3 /* per kind of trouble; the rest are counted */

static bool all_agree(const cJSON *list, const char *name)
{
    const cJSON *item = NULL;
    cJSON_ArrayForEach (item, list)
        if (json_member(item, name) != json_member(list->child, name) &&
            !cJSON_Compare(json_member(item, name), json_member(list->child, name), true))
            return false;
    return true;
}

/* Each of these describes a group's trouble in `text`, or returns false if it has none. */

static bool find_one_host(const cJSON *group, char *text, size_t size)
{
    const cJSON *candidates = json_member(group, "candidates");
    int count = cJSON_GetArraySize(candidates);
    if (count == 0 || !all_agree(candidates, "host"))
        return false;
    const char *host = json_text(candidates->child, "host", "");
    if (count == 1)
        (void)snprintf(text, size, "its only candidate is on host %s", host);
    else
        (void)snprintf(text, size, "all %d candidates are on host %s", count, host);
    return true;
}

static bool find_differing_settings(const cJSON *group, char *text, size_t size)
{
    const char *lead_in = "its candidates differ in ";
    const cJSON *name = NULL;
    text[0] = '\0';
    cJSON_ArrayForEach (name, json_member(group, "settings_differ")) {
        size_t used = strlen(text);
        (void)snprintf(text + used, size - used, "%s%s", used == 0 ? lead_in : ", ",
                       cJSON_GetStringValue(name));
    }
    return text[0] != '\0';
}

static bool find_no_leader(const cJSON *group, char *text, size_t size)
{
    const char *blocker = json_text(group, "blocked_by", "");
    (void)snprintf(text, size, "it has candidates but no leader%s%s",
                   blocker[0] != '\0' ? "; it waits for " : "", blocker);
    return cJSON_GetArraySize(json_member(group, "candidates")) > 0 &&
           !json_member(group, "leader_id");
}

static const struct {
    const char *check;
    bool (*find)(const cJSON *group, char *text, size_t size);
    const char *advice;
    const char *fine;
} group_checks[] = {
    {"placement", find_one_host,
     "run a candidate on another host, or the group goes down with this one",
     "no group depends on one host"},
    {"settings", find_differing_settings,
     "give every candidate the same settings, or a takeover changes how the group behaves",
     "the candidates of each group agree"},
    {"leaders", find_no_leader, "if this lasts, `pgbaton status GROUP` shows what holds it up",
     "every group with candidates has a leader"},
};

static void check_group(struct findings *findings, const cJSON *group, int *troubled)
{
    for (size_t i = 0; i < COUNT_OF(group_checks); i++) {
        char text[ERROR_TEXT_SIZE];
        if (group_checks[i].find(group, text, sizeof text) && ++troubled[i] <= GROUPS_NAMED) {
            findings_add(findings, group_checks[i].check, FINDING_WARNING, group_checks[i].advice,
                         "group %s: %s", json_text(group, "group", ""), text);
        }
    }
}

static bool check_groups(struct findings *findings, struct admin *admin, struct error *error)
{
    int troubled[COUNT_OF(group_checks)] = {0};
    char after[LIMIT_NAME_BYTES + 1] = "";
    do {
        struct group_page next = {.after = after, .limit = LIMIT_PAGE};
        cJSON *page = admin_run(admin, operation_list_groups(next), error);
        if (page == NULL)
            return false;
        const cJSON *group = NULL;
        cJSON_ArrayForEach (group, json_member(page, "groups"))
            check_group(findings, group, troubled);
        (void)snprintf(after, sizeof after, "%s", json_text(page, "next", ""));
        cJSON_Delete(page);
    } while (after[0] != '\0');

    for (size_t i = 0; i < COUNT_OF(group_checks); i++) {
        if (troubled[i] == 0) {
            findings_add(findings, group_checks[i].check, FINDING_OK, NULL, "%s",
                         group_checks[i].fine);
        } else if (troubled[i] > GROUPS_NAMED) {
            findings_add(findings, group_checks[i].check, FINDING_WARNING, group_checks[i].advice,
                         "likewise for %d more", troubled[i] - GROUPS_NAMED);
        }
    }
    return true;
}

static void check_fleet(struct findings *findings, const cJSON *nodes, int64_t *lease_ms)
{
    findings_add(findings, "nodes", FINDING_OK, NULL, "%d on this path", cJSON_GetArraySize(nodes));
    if (!all_agree(nodes, "lease_ms")) {
        findings_add(findings, "settings", FINDING_WARNING,
                     "give all the same `lease`: after a database restart every group waits for "
                     "the longest",
                     "the nodes differ in lease");
    }
    if (!all_agree(nodes, "version")) {
        findings_add(findings, "version", FINDING_WARNING, "finish the upgrade",
                     "the nodes run different versions of pgbaton");
    }
    doctor_check_riding(findings, nodes);
    const cJSON *node = NULL;
    cJSON_ArrayForEach (node, nodes)
        *lease_ms = time_min(*lease_ms, json_integer(node, "lease_ms"));
}

void doctor_check_nodes(struct findings *findings, struct admin *admin, int64_t *lease_ms)
{
    struct error error;
    cJSON *reply = admin_run(admin, operation_nodes(), &error);
    const cJSON *nodes = json_member(reply, "nodes");
    if (reply != NULL) {
        check_fleet(findings, nodes, lease_ms);
        doctor_check_urls(findings, admin->settings, nodes);
    }
    if (reply == NULL ||
        (cJSON_GetArraySize(nodes) > 0 && !check_groups(findings, admin, &error))) {
        findings_add(findings, "nodes", FINDING_FAILURE, "look at the server's log, and try again",
                     "cannot read them: %s", error.text);
    }
    cJSON_Delete(reply);
}
