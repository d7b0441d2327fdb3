#include "cli/tail/finder.h"

#include <stdio.h>
#include <string.h>

#include "settings/setting.h"

#define CALL_TIMEOUT_MS 3000

static bool leader_has_journal(const cJSON *reply)
{
    return strcmp(json_text(json_member(reply, "settings"), "journal", "off"), "off") != 0;
}

static enum finder_result read_reply(const cJSON *reply, struct leader *leader, struct error *error)
{
    const char *id = json_text(reply, "leader_id", NULL);
    const char *url = json_text(reply, "leader_url", NULL);
    *error = (struct error){0};
    if (id && !url)
        error_set(error, ERROR_UNAVAILABLE, "the leader \"%s\" has no `listen` address", id);
    if (!id || !url || leader_has_journal(reply))
        return FINDER_NO_LEADER;

    const cJSON *settings = json_member(reply, "settings");
    bool is_text = strcmp(json_text(settings, "format", ""), "text") == 0;
    bool is_unique = strcmp(json_text(settings, "key_order", ""), "unique") == 0;
    *leader = (struct leader){
        .options.format = is_text ? STREAM_FORMAT_TEXT : STREAM_FORMAT_JSON,
        .options.key_order = is_unique ? STREAM_KEY_UNIQUE : STREAM_KEY_RISING,
        .epoch = json_integer(reply, "leader_epoch"),
        .lease_ms = json_integer(reply, "lease_ms"),
    };
    duration_parse(json_text(settings, "period", "0s"), &leader->options.period_ms, NULL);
    snprintf(leader->url, sizeof leader->url, "%s", url);
    snprintf(leader->options.key, sizeof leader->options.key, "%s", json_text(settings, "key", ""));
    return FINDER_FOUND;
}

/* A failure is not told: the schema may be from before journals, and the next look for a leader
 * meets any other cause too. */
static bool finds_journal(struct finder *finder)
{
    struct error ignored;
    cJSON_Delete(finder->journal);
    finder->journal = admin_run(&finder->admin, operation_find_journal(finder->group), &ignored);
    return cJSON_IsObject(finder->journal);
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
    /* A journal from before must not take over while a stream in memory is between leaders. */
    finder->is_in_memory =
        result == FINDER_FOUND || (finder->is_in_memory && !leader_has_journal(reply));
    cJSON_Delete(reply);
    return !finder->is_in_memory && finds_journal(finder) ? FINDER_JOURNAL : result;
}
