#include "http/leader_status.h"

#include "base/clock.h"
#include "json/json.h"

cJSON *status_to_json(const struct elector *elector, const struct group_status *status)
{
    char changed[TIME_TEXT_SIZE];
    clock_format(status->changed_wall_ms, changed);
    cJSON *json = json_object();
    json_add_text(json, "group", status->name);
    json_add_text(json, "id", elector_id(elector));
    json_add(json, "leader", cJSON_CreateBool(status->state == GROUP_LEADING));
    json_add_text(json, "ts", changed);
    if (status->has_health)
        json_add(json, "ready", cJSON_CreateBool(status->ready));
    json_add_text(json, "state", group_state_name(status->state));
    json_add_epoch(json, "epoch", status->epoch);
    json_add(json, "in_jeopardy", cJSON_CreateBool(status->in_jeopardy));
    json_add_text(json, "leader_id", status->leader_id);
    json_add_text(json, "leader_url", status->leader_url);
    json_add_epoch(json, "leader_epoch", status->leader_epoch);
    return json;
}

char *status_to_line(const struct elector *elector, const struct group_status *status)
{
    return json_print(status_to_json(elector, status), "\n");
}

/* An epoch belongs to one session, so it stands for the leader's name and URL. */
bool status_equal(const struct group_status *a, const struct group_status *b)
{
    return a->state == b->state && a->has_health == b->has_health && a->ready == b->ready &&
           a->epoch == b->epoch && a->in_jeopardy == b->in_jeopardy &&
           a->changed_wall_ms == b->changed_wall_ms && a->leader_epoch == b->leader_epoch;
}
