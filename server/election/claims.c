#include "election/claims.h"

#include <string.h>

#include "base/limits.h"
#include "base/text.h"
#include "election/events.h"
#include "election/fitness.h"
#include "election/lease.h"
#include "election/registry.h"

/* RDS Proxy stops sharing the connection of a client that sends a statement of over 16 KB. */
#define BATCH_BYTES 12000
#define CLAIM_BYTES 140

enum standing claims_standing(const struct group *group)
{
    if (!group->candidate)
        return STANDING_LEAVING;
    bool closing_under_old_session =
        group_in_leadership(group) && group->leadership.session != group->elector->session.id;
    if (group->backoff_until_ms != 0 || closing_under_old_session)
        return STANDING_FAILING;
    return fitness_is_eligible(group) ? STANDING_READY : STANDING_INELIGIBLE;
}

/* A node that does not follow the whole path must ask for the rows that it has passed over. */
static bool needs_reread(const struct group *group)
{
    return !group->elector->config.observe_all && !row_is_current(group);
}

static bool release_is_due(const struct group *group)
{
    return group->release.epoch != 0 && group->release.epoch != group->told.freed;
}

static bool differs(const struct group *group)
{
    const struct told *told = &group->told;
    enum standing standing = claims_standing(group);
    if (told->in_doubt || told->standing != standing || release_is_due(group) ||
        (needs_reread(group) && !told->reread))
        return true;
    return standing != STANDING_LEAVING &&
           (told->options_version != group->options_version || group->rank.yields ||
            told->fed_ms != group->rank.fed_ms || told->idle_ms != group->rank.idle_ms);
}

static void set_unreported(struct group *group, bool unreported)
{
    if (unreported == group->unreported)
        return;
    group->unreported = unreported;
    if (unreported)
        TAILQ_INSERT_TAIL(&group->elector->unreported, group, unreported_link);
    else
        TAILQ_REMOVE(&group->elector->unreported, group, unreported_link);
}

/* Ending the session frees all its guards and gives up all its mains at once. */
static bool goes_with_session(const struct group *group)
{
    const struct release *release = &group->release;
    bool plain = !release->mark && !release->lagging && release->reason &&
                 strcmp(release->reason, "resigned") == 0;
    return group->elector->shutting_down && group->elector->leadership_count == 0 &&
           (plain || !release->led || !release_is_due(group));
}

void claims_review(struct group *group)
{
    set_unreported(group, group->claim_retry.at_ms == 0 && differs(group));
}

void claims_prune(struct elector *elector)
{
    for (struct group *group = TAILQ_FIRST(&elector->unreported), *next = NULL; group;
         group = next) {
        next = TAILQ_NEXT(group, unreported_link);
        if (goes_with_session(group))
            set_unreported(group, false);
    }
}

static int64_t age_ms(int64_t at_ms, int64_t now_ms)
{
    return at_ms == TIME_NEVER ? PROTOCOL_NONE : time_max(now_ms - at_ms, 0);
}

static struct claim make_claim(const struct group *group, int64_t now_ms)
{
    struct claim claim = {
        .name = group->name,
        .standing = claims_standing(group),
        .priority = group->options.priority,
        .period_ms = group->options.period_ms,
        .feed_timeout_ms = group->options.feed_timeout_ms,
        .rebalance_after_ms = group->options.rebalance_after_ms,
        .settings = group->options.settings,
        .probes = group->fitness.probes,
        .highest_epoch = group->spent_epoch,
        .fed_ms = age_ms(group->rank.fed_ms, now_ms),
        .idle_ms = age_ms(group->rank.idle_ms, now_ms),
        .reread = needs_reread(group),
        .yield = group->rank.yields,
        .behind_ms = PROTOCOL_NONE,
    };
    const struct release *release = &group->release;
    if (release_is_due(group)) {
        claim.free = release->epoch;
        claim.reason = release->reason;
        claim.detail = release->detail;
        claim.mark = release->mark;
        if (release->led) {
            claim.behind_ms = time_min(age_ms(group->progress_ms, now_ms), PROTOCOL_LAG_MAX_MS);
            claim.stopped_ms = age_ms(release->stopped_ms, now_ms);
        }
    }
    return claim;
}

/* As a JSON string. The reply may name every group of the batch, so its size counts on this too. */
static size_t text_size(const char *text)
{
    size_t size = 0;
    for (; text && *text != '\0'; text++)
        size += *text == '"' || *text == '\\' ? 2 : 1;
    return size;
}

static size_t claim_size(const struct claim *claim, const struct claim *previous)
{
    bool shares_settings = previous && previous->settings && claim->settings &&
                           strcmp(previous->settings, claim->settings) == 0;
    return CLAIM_BYTES + text_size(claim->name) + text_size(claim->detail) +
           text_size(claim->mark) + text_size(claim->probes) +
           (claim->free != 0 ? CLAIM_BYTES / 2 : 0) +
           (shares_settings ? 0 : text_size(claim->settings));
}

size_t claims_collect(struct elector *elector, int64_t now_ms)
{
    struct schedule *schedule = &elector->schedule;
    size_t count = 0;
    struct group *group = NULL;
    size_t limit = PROTOCOL_CLAIMS;
    for (size_t bytes = 0; bytes < BATCH_BYTES && (group = TAILQ_FIRST(&elector->unreported));
         count++) {
        if (group->batch_limit != 0 && group->batch_limit < limit)
            limit = group->batch_limit;
        if (count >= limit)
            break;
        struct claim *claim = &schedule->claims[count];
        *claim = make_claim(group, now_ms);
        bytes += claim_size(claim, count > 0 ? claim - 1 : NULL);
        schedule->claimants[count] = group;
        group->told = (struct told){.ever = true,
                                    .first = !group->told.ever,
                                    .in_flight = true,
                                    .reread = claim->reread,
                                    .standing = claim->standing,
                                    .options_version = group->options_version,
                                    .fed_ms = group->rank.fed_ms,
                                    .idle_ms = group->rank.idle_ms,
                                    .freed = group->release.epoch};
        group->rank.yields = false;
        set_unreported(group, false);
    }
    return count;
}

void claims_doubt(struct group *group)
{
    group->told.in_doubt = group->told.ever;
    group->told.reread = false;
    group->told.freed = 0;
    group_wake(group);
}

void claims_conclude(struct elector *elector, const struct reply *reply, int64_t now_ms)
{
    const struct schedule *schedule = &elector->schedule;
    for (size_t i = 0; i < schedule->call.claim_count; i++) {
        struct group *group = schedule->claimants[i];
        group->told.in_flight = false;
        if (reply) {
            group->batch_limit = 0;
            group->claim_retry = (struct retry){0};
        } else {
            claims_doubt(group);
        }
    }
    for (size_t i = 0; reply && i < reply->rejected_count; i++) {
        struct group *group = elector_find(elector, reply->rejected[i]);
        if (!group || group_in_leadership(group))
            continue;
        /* When the back-off ends its standing changes, and it is reported again. */
        group->rejection = text_is_dot_segment(group->name)
                               ? TEXT_DOT_GROUP_REFUSAL
                               : "this path has its limit of groups; use another path";
        group->backoff_until_ms = now_ms + LIMIT_BACKOFF_MAX_MS;
        group->told.standing = STANDING_FAILING;
        group_wake(group);
    }
}

void claims_isolate(struct elector *elector, const char *cause, int64_t now_ms)
{
    const struct schedule *schedule = &elector->schedule;
    size_t count = schedule->call.claim_count;
    for (size_t i = 0; i < count; i++) {
        struct group *group = schedule->claimants[i];
        /* If the database has never heard of the group, leaving it needs no claim. */
        if (group->told.first)
            group->told = (struct told){0};
        group->told.in_flight = false;
        claims_doubt(group);
        group->batch_limit = (count + 1) / 2;
        if (count == 1 && retry_later(&group->claim_retry, lease_pause_ms(elector->config.lease_ms),
                                      LIMIT_BACKOFF_MAX_MS, now_ms))
            group->rejection = cause;
    }
}
