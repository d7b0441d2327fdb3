#include <string.h>

#include "base/check.h"
#include "base/clock.h"
#include "cli/doctor/doctor.h"

#define NODES_NAMED 3 /* per kind of trouble; the rest are counted */

enum trouble {
    TROUBLE_OFF,
    TROUBLE_ALONE,
    TROUBLE_UNREACHED,
    TROUBLE_ONE_HOST,
    TROUBLE_NONE,
};

static const struct {
    const char *text;
    const char *advice;
} troubles[TROUBLE_NONE] = {
    [TROUBLE_OFF] = {"would stop leading in an outage: it has no ride-out",
                     "give every node that leads the same `ride-out`"},
    [TROUBLE_ALONE] = {"could not ride out an outage: no other node has ride-out and its lease",
                       "run another node with `ride-out` and the same `lease`"},
    [TROUBLE_UNREACHED] = {"could not ride out an outage: no other node answers as its witness",
                           "its log says why; check `advertise`, `token`, `tls-ca` and firewalls"},
    [TROUBLE_ONE_HOST] = {"has all its witnesses on its own host",
                          "run a node with `ride-out` on another host: if this one is lost, its "
                          "groups wait for the long lease"},
};

static bool is_witness(const cJSON *node, const cJSON *other)
{
    const cJSON *name = NULL;
    cJSON_ArrayForEach (name, json_member(node, "witnesses"))
        if (cJSON_Compare(name, json_member(other, "id"), true))
            return true;
    return false;
}

static enum trouble find_trouble(const cJSON *nodes, const cJSON *node)
{
    if (json_integer(node, "ride_out_ms") == 0)
        return TROUBLE_OFF;
    enum trouble trouble = TROUBLE_ALONE;
    const cJSON *other = NULL;
    cJSON_ArrayForEach (other, nodes) {
        if (other == node || json_integer(other, "ride_out_ms") == 0 ||
            json_integer(other, "lease_ms") != json_integer(node, "lease_ms"))
            continue;
        bool apart = strcmp(json_text(node, "host", ""), json_text(other, "host", "")) != 0;
        if (is_witness(node, other) && apart)
            return TROUBLE_NONE;
        if (trouble != TROUBLE_ONE_HOST)
            trouble = is_witness(node, other) ? TROUBLE_ONE_HOST : TROUBLE_UNREACHED;
    }
    return trouble;
}

static void check_each(struct findings *findings, const cJSON *nodes, int *counts)
{
    const cJSON *node = NULL;
    cJSON_ArrayForEach (node, nodes) {
        enum trouble trouble = find_trouble(nodes, node);
        if (++counts[trouble] <= NODES_NAMED && trouble != TROUBLE_NONE)
            findings_add(findings, "ride-out", FINDING_WARNING, troubles[trouble].advice,
                         "node %s %s", json_text(node, "id", ""), troubles[trouble].text);
    }
    for (size_t i = 0; i < COUNT_OF(troubles); i++)
        if (counts[i] > NODES_NAMED)
            findings_add(findings, "ride-out", FINDING_WARNING, troubles[i].advice,
                         "likewise for %d more", counts[i] - NODES_NAMED);
}

void doctor_check_riding(struct findings *findings, const cJSON *nodes)
{
    int64_t shortest_ms = TIME_NEVER;
    int64_t longest_ms = 0;
    const cJSON *node = NULL;
    cJSON_ArrayForEach (node, nodes) {
        int64_t ms = json_integer(node, "ride_out_ms");
        shortest_ms = ms > 0 ? time_min(shortest_ms, ms) : shortest_ms;
        longest_ms = time_max(longest_ms, ms);
    }
    if (longest_ms == 0)
        return;
    int counts[TROUBLE_NONE + 1] = {0};
    check_each(findings, nodes, counts);
    char shortest[SETTING_VALUE_SIZE];
    duration_format(shortest_ms, shortest);
    if (shortest_ms != longest_ms)
        findings_add(findings, "ride-out", FINDING_WARNING, "give all the same `ride-out`",
                     "the nodes differ in ride-out, and the shortest, %s, can end it for all",
                     shortest);
    else if (counts[TROUBLE_NONE] == cJSON_GetArraySize(nodes))
        findings_add(findings, "ride-out", FINDING_OK, NULL,
                     "every node can ride out an outage of %s", shortest);
}
