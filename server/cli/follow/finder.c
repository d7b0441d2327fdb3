#include "cli/follow/finder.h"

#include <poll.h>
#include <stdio.h>

#include "base/check.h"
#include "settings/setting.h"

#define CALL_TIMEOUT_MS 3000

static const char *text_of(const cJSON *object, const char *name)
{
    return cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(object, name));
}

static int64_t number_of(const cJSON *object, const char *name)
{
    const cJSON *item = cJSON_GetObjectItemCaseSensitive(object, name);
    return cJSON_IsNumber(item) ? (int64_t)item->valuedouble : 0;
}

static enum finder_result read_reply(const cJSON *reply, struct leader *leader, struct error *error)
{
    const char *id = text_of(reply, "leader_id");
    const char *url = text_of(reply, "leader_url");
    *error = (struct error){0};
    if (text_of(reply, "error"))
        error_set(error, ERROR_NOT_FOUND, "no node has joined the group");
    else if (id && !url)
        error_set(error, ERROR_UNAVAILABLE, "the leader \"%s\" has no `listen` address", id);
    if (!id || !url)
        return FINDER_NO_LEADER;

    const cJSON *settings = cJSON_GetObjectItemCaseSensitive(reply, "settings");
    const char *key = text_of(settings, "key");
    const char *period = text_of(settings, "period");
    *leader = (struct leader){
        .epoch = number_of(reply, "leader_epoch"),
        .lease_ms = number_of(reply, "lease_ms"),
    };
    if (period)
        duration_parse(period, &leader->period_ms, NULL);
    snprintf(leader->url, sizeof leader->url, "%s", url);
    snprintf(leader->key, sizeof leader->key, "%s", key ? key : "");
    return FINDER_FOUND;
}

enum finder_result finder_ask(struct finder *finder, struct leader *leader, struct error *error)
{
    if (!finder->client)
        finder->client = client_open(&finder->store, error);
    cJSON *reply = NULL;
    if (finder->client) {
        cJSON *request = check_alloc(cJSON_CreateObject());
        check_alloc(cJSON_AddStringToObject(request, "group", finder->group));
        reply = client_call(finder->client, "show_leader", request, CALL_TIMEOUT_MS, error);
    }
    if (reply) {
        finder->has_connected = true;
        enum finder_result result = read_reply(reply, leader, error);
        cJSON_Delete(reply);
        return result;
    }
    if (error->kind == ERROR_NOT_FOUND)
        return FINDER_NO_LEADER;
    finder_close(finder);
    return finder->has_connected || error->kind == ERROR_UNAVAILABLE ? FINDER_NO_ANSWER
                                                                     : FINDER_FAILED;
}

void finder_wait(const struct finder *finder, int timeout_ms)
{
    if (finder->client)
        client_wait(finder->client, -1, timeout_ms);
    else
        poll(NULL, 0, timeout_ms);
}

void finder_close(struct finder *finder)
{
    if (finder->client)
        client_close(finder->client);
    finder->client = NULL;
}
