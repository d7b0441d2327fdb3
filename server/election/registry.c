#include "election/registry.h"

#include <stdlib.h>
#include <string.h>

#include "base/limits.h"
#include "base/text.h"
#include "election/events.h"
#include "election/service.h"
#include "election/state.h"

#define FIRST_BUCKETS 16

/* FNV-1a. Beats carry it, so it is the same on all nodes and in all releases. */
static uint32_t hash_name(const char *name)
{
    uint32_t hash = 2166136261U;
    for (; *name != '\0'; name++)
        hash = (hash ^ (unsigned char)*name) * 16777619U;
    return hash;
}

static void put_in_bucket(struct elector *elector, struct group *group)
{
    struct group **bucket = &elector->buckets[group->name_hash % elector->bucket_count];
    group->next_in_bucket = *bucket;
    *bucket = group;
}

static bool grow_buckets(struct elector *elector)
{
    if (elector->group_count < elector->bucket_count)
        return true;
    size_t count = elector->bucket_count == 0 ? FIRST_BUCKETS : 2 * elector->bucket_count;
    struct group **buckets = calloc(count, sizeof(struct group *));
    if (!buckets)
        return false;
    free(elector->buckets);
    elector->buckets = buckets;
    elector->bucket_count = count;
    struct group *group = NULL;
    TAILQ_FOREACH (group, &elector->groups, link)
        put_in_bucket(elector, group);
    return true;
}

struct group *elector_find(const struct elector *elector, const char *name)
{
    if (elector->bucket_count == 0)
        return NULL;
    struct group *group = elector->buckets[hash_name(name) % elector->bucket_count];
    while (group && strcmp(group->name, name) != 0)
        group = group->next_in_bucket;
    return group;
}

struct group *elector_group(struct elector *elector, const char *name, struct error *error)
{
    struct group *group = elector_find(elector, name);
    if (group || !text_check_name("a group name", name, error))
        return group;
    if (elector->group_count == LIMIT_GROUPS) {
        error_set(error, ERROR_LIMIT, "this node has its limit of %d groups", LIMIT_GROUPS);
        return NULL;
    }
    size_t size = strlen(name) + 1;
    group = grow_buckets(elector) ? calloc(1, sizeof *group + size) : NULL;
    if (!group) {
        error_memory(error);
        return NULL;
    }
    memcpy(group->name, name, size);
    group->name_hash = hash_name(name);
    group->elector = elector;
    group->wake_at_ms = group->unused_since_ms = TIME_NEVER;
    /* It may have been here before, and a later epoch must be above any that this node has seen. */
    group->spent_epoch = elector->forgotten_epoch;
    TAILQ_INIT(&group->listeners);
    group->progress_ms = TIME_LONG_AGO;
    group->shown.changed_wall_ms = elector->config.wall_ms();
    group->rank = RANK_EMPTY;
    TAILQ_INIT(&group->services);
    TAILQ_INSERT_TAIL(&elector->groups, group, link);
    elector->group_count++;
    put_in_bucket(elector, group);
    group_wake(group);
    return group;
}

struct group *elector_next(const struct elector *elector, const struct group *previous)
{
    return previous ? TAILQ_NEXT(previous, link) : TAILQ_FIRST(&elector->groups);
}

void group_move_cursor(struct group **cursor, struct group *group)
{
    if (group)
        group->cursor_count++;
    if (*cursor)
        (*cursor)->cursor_count--;
    *cursor = group;
}

static void free_group(struct group *group)
{
    services_free(group);
    free((char *)group->options.settings);
    free(group->row.mark);
    free(group->row.blocked_by);
    free(group->release.detail);
    free(group->release.mark);
    free(group->fitness.why_ineligible);
    free(group->fitness.probes);
    free(group->policy);
    free(group);
}

static bool owner_matters(const struct elector *elector, int64_t session)
{
    return session != 0 && (elector->config.observe_all || session_is_own(elector, session));
}

static bool is_in_use(const struct group *group)
{
    return group->state != GROUP_OBSERVER || group->ref_count > 0 || group->data ||
           !TAILQ_EMPTY(&group->services) || group->backoff_until_ms != 0 ||
           group->claim_retry.at_ms != 0 || owner_matters(group->elector, group->row.main) ||
           owner_matters(group->elector, group->row.guard);
}

static void unlist_unused(struct group *group)
{
    TAILQ_REMOVE(&group->elector->unused, group, unused_link);
    group->elector->unused_count--;
    group->unused_since_ms = TIME_NEVER;
}

void registry_review(struct group *group, int64_t now_ms)
{
    bool listed = group->unused_since_ms != TIME_NEVER;
    if (listed && is_in_use(group)) {
        unlist_unused(group);
    } else if (!listed && !is_in_use(group)) {
        TAILQ_INSERT_TAIL(&group->elector->unused, group, unused_link);
        group->elector->unused_count++;
        group->unused_since_ms = now_ms;
    }
}

static void forget(struct elector *elector, struct group *group)
{
    struct group **place = &elector->buckets[group->name_hash % elector->bucket_count];
    while (*place != group)
        place = &(*place)->next_in_bucket;
    *place = group->next_in_bucket;
    TAILQ_REMOVE(&elector->groups, group, link);
    elector->group_count--;
    elector->has_forgotten = true;
    elector->forgotten_epoch = time_max(elector->forgotten_epoch, group->spent_epoch);
    free_group(group);
}

/* The wait of a lease keeps groups that are only between two leaders, however many they are. */
void registry_forget_unused(struct elector *elector, int64_t now_ms)
{
    if (elector->schedule.calling && elector->schedule.call.claim_count > 0)
        return; /* the call points to its groups */
    struct group *next = TAILQ_FIRST(&elector->unused);
    size_t postponed = 0;
    while (elector->unused_count - postponed > LIMIT_UNUSED_GROUPS) {
        struct group *group = next;
        if (group->unreported || now_ms < group->unused_since_ms + elector->config.lease_ms)
            return;
        next = TAILQ_NEXT(group, unused_link);
        if (group->cursor_count > 0) {
            postponed++;
            continue;
        }
        unlist_unused(group);
        /* Taking a reference or setting data causes no step, so the list may be out of date. */
        if (!is_in_use(group))
            forget(elector, group);
    }
}

void registry_free(struct elector *elector)
{
    for (struct group *group = TAILQ_FIRST(&elector->groups), *next = NULL; group; group = next) {
        next = TAILQ_NEXT(group, link);
        free_group(group);
    }
    free(elector->buckets);
}
