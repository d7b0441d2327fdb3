/* Reads what reply() in sql/ builds. Its integers are all below 2^53, so cJSON keeps them exact. */
#include <stdlib.h>

#include "base/limits.h"
#include "store/calls.h"
#include "json/json.h"

/* Returns an element of an array, and moves on; past the end it gives NULL. */
static const cJSON *take(const cJSON **place)
{
    const cJSON *item = *place;
    if (item)
        *place = item->next;
    return item;
}

static struct progress read_progress(const cJSON *numbers)
{
    const cJSON *at = numbers ? numbers->child : NULL;
    struct progress progress = {.known = at != NULL};
    progress.offset_ms = json_to_integer(take(&at), -PROTOCOL_LAG_MAX_MS);
    for (; at && progress.laggard_count < PROTOCOL_LAGGARDS; progress.laggard_count++) {
        struct laggard *laggard = &progress.laggards[progress.laggard_count];
        laggard->name_hash = (uint32_t)json_to_integer(take(&at), 0);
        laggard->offset_ms = json_to_integer(take(&at), -PROTOCOL_LAG_MAX_MS);
    }
    return progress;
}

static bool read_session(const cJSON *item, void *into)
{
    struct reply_session *session = into;
    const cJSON *at = item->child;
    session->id = json_to_integer(take(&at), 0);
    session->beat = json_to_integer(take(&at), 0);
    session->lease_ms = json_to_integer(take(&at), 0);
    session->seen = json_to_integer(take(&at), 0);
    session->progress = read_progress(take(&at));
    return session->id > 0 && session->lease_ms > 0;
}

static bool read_group(const cJSON *item, void *into)
{
    struct reply_group *group = into;
    const cJSON *at = item->child;
    group->name = cJSON_GetStringValue(take(&at));
    group->main = json_to_integer(take(&at), 0);
    group->guard = json_to_integer(take(&at), 0);
    group->epoch = json_to_integer(take(&at), 0);
    group->reason = cJSON_GetStringValue(take(&at));
    group->starved = cJSON_IsTrue(take(&at));
    group->mark = cJSON_GetStringValue(take(&at));
    group->behind_ms = json_to_integer(take(&at), PROTOCOL_NONE);
    group->blocked_by = cJSON_GetStringValue(take(&at));
    group->main_fed_ms = json_to_integer(take(&at), PROTOCOL_NONE);
    group->forgotten = cJSON_IsTrue(take(&at));
    return group->name != NULL;
}

static bool read_owner(const cJSON *item, void *into)
{
    struct reply_owner *owner = into;
    const cJSON *at = item->child;
    owner->session = json_to_integer(take(&at), 0);
    owner->id = cJSON_GetStringValue(take(&at));
    owner->url = cJSON_GetStringValue(take(&at));
    owner->lease_ms = json_to_integer(take(&at), LIMIT_LEASE_MAX_MS);
    return owner->id != NULL;
}

static bool read_id(const cJSON *item, void *into)
{
    int64_t *id = into;
    *id = json_to_integer(item, PROTOCOL_NONE);
    return *id != PROTOCOL_NONE;
}

static bool read_name(const cJSON *item, void *into)
{
    const char **name = into;
    *name = cJSON_GetStringValue(item);
    return *name != NULL;
}

/* Returns a new array of `*count` elements of `size` bytes; clears `*ok` if it is incomplete. */
static void *read_list(const cJSON *list, size_t size, bool (*read)(const cJSON *, void *),
                       size_t *count, bool *ok)
{
    *count = (size_t)cJSON_GetArraySize(list);
    char *elements = *count > 0 ? calloc(*count, size) : NULL;
    const cJSON *at = list ? list->child : NULL;
    for (size_t i = 0; i < *count && *ok; i++)
        *ok = elements && at && read(take(&at), elements + i * size);
    return elements;
}

bool calls_decode(const char *text, struct parsed_reply *parsed, struct error *error)
{
    *parsed = (struct parsed_reply){.json = cJSON_Parse(text)};
    const cJSON *json = parsed->json;
    struct reply *reply = &parsed->reply;
    reply->refusal = json_member(json, "error") ? json_text(json, "detail", NULL) : NULL;
    reply->server = json_integer(json, "server");
    reply->quiet_ms = json_integer(json, "quiet_ms");
    reply->seen = json_integer(json, "seen");
    reply->more = cJSON_IsTrue(json_member(json, "more"));
    reply->more_below = json_integer(json, "more_below");
    reply->retries = json_to_integer(json_member(json, "retries"), PROTOCOL_NONE);

    bool ok = reply->server != 0 || reply->refusal;
    reply->sessions = read_list(json_member(json, "sessions"), sizeof *reply->sessions,
                                read_session, &reply->session_count, &ok);
    reply->gone =
        read_list(json_member(json, "gone"), sizeof *reply->gone, read_id, &reply->gone_count, &ok);
    reply->groups = read_list(json_member(json, "groups"), sizeof *reply->groups, read_group,
                              &reply->group_count, &ok);
    reply->owners = read_list(json_member(json, "owners"), sizeof *reply->owners, read_owner,
                              &reply->owner_count, &ok);
    reply->offers = read_list(json_member(json, "offers"), sizeof *reply->offers, read_owner,
                              &reply->offer_count, &ok);
    reply->rejected = read_list(json_member(json, "rejected"), sizeof *reply->rejected, read_name,
                                &reply->rejected_count, &ok);
    return ok || error_set(error, ERROR_UNAVAILABLE, "cannot read the database's reply");
}

void calls_free_reply(struct parsed_reply *parsed)
{
    free((void *)parsed->reply.sessions);
    free((void *)parsed->reply.gone);
    free((void *)parsed->reply.groups);
    free((void *)parsed->reply.owners);
    free((void *)parsed->reply.offers);
    free((void *)parsed->reply.rejected);
    cJSON_Delete(parsed->json);
}

void calls_decode_notice(const char *text, struct notice *notice)
{
    char *at = NULL;
    *notice = (struct notice){.version = strtoll(text, &at, 10)};
    notice->node_count = strtoll(at, &at, 10);
    while (*at == ' ' && notice->concerned_count < PROTOCOL_CONCERNED)
        notice->concerned[notice->concerned_count++] = strtoll(at, &at, 10);
}
