#include "cli/tail/finder.h"

#include <stdio.h>
#include <string.h>

#include "settings/setting.h"

#define CALL_TIMEOUT_MS 3000

static enum finder_result read_reply(const cJSON *reply, struct leader *leader, struct error *error)
{
    const char *id = json_text(reply, "leader_id", NULL);
    const char *url = json_text(reply, "leader_url", NULL);
    *error = (struct error){0};
    if (id && !url)
        error_set(error, ERROR_UNAVAILABLE, "the leader \"%s\" has no `listen` address", id);
    if (!id || !url)
        return FINDER_NO_LEADER;

    const cJSON *settings = json_member(reply, "settings");
    bool is_text = strcmp(json_text(settings, "format", ""), "text") == 0;
    bool is_unique = strcmp(json_text(settings, "key_order", ""), "unique") == 0;
    *leader = (struct leader){
        .format = is_text ? STREAM_FORMAT_TEXT : STREAM_FORMAT_JSON,
        .key_order = is_unique ? STREAM_KEY_UNIQUE : STREAM_KEY_RISING,
        .epoch = json_integer(reply, "leader_epoch"),
        .lease_ms = json_integer(reply, "lease_ms"),
    };
    duration_parse(json_text(settings, "period", "0s"), &leader->period_ms, NULL);
    snprintf(leader->url, sizeof leader->url, "%s", url);
    snprintf(leader->key, sizeof leader->key, "%s", json_text(settings, "key", ""));
    return FINDER_FOUND;
}

enum finder_result finder_ask(struct finder *finder, struct leader *leader, struct error *error)
{
    finder->admin.call_timeout_ms = CALL_TIMEOUT_MS;
    cJSON *reply = admin_run(&finder->admin, operation_show_leader(finder->group), error);
    if (!reply && error->kind != ERROR_NOT_FOUND)
        return finder->has_connected || error->kind == ERROR_UNAVAILABLE ? FINDER_NO_ANSWER
                                                                         : FINDER_FAILED;
    finder->has_connected = true;
    enum finder_result result = reply ? read_reply(reply, leader, error) : FINDER_NO_LEADER;
    cJSON_Delete(reply);
    return result;
}
