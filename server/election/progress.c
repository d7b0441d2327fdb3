#include "election/progress.h"

#include "election/leadership.h"
#include "election/peers.h"

#define SLOW_CLOCK_DIVISOR 16 /* a little more than the 5% by which clock rates may differ */

void progress_measure(struct group *group, int64_t now_ms)
{
    group->progress_ms = group->policy ? group->policy->progress(group->policy, now_ms) : now_ms;
}

/* Keeps the worst few by name. The worst of the rest stands for all of them. */
static void add_group(struct progress *progress, struct laggard group)
{
    if (group.offset_ms >= progress->offset_ms)
        return;
    if (progress->laggard_count < PROTOCOL_LAGGARDS) {
        progress->laggards[progress->laggard_count++] = group;
        return;
    }
    for (size_t i = 0; i < PROTOCOL_LAGGARDS; i++) {
        struct laggard listed = progress->laggards[i];
        if (group.offset_ms < listed.offset_ms) {
            progress->laggards[i] = group;
            group = listed;
        }
    }
    progress->offset_ms = time_min(progress->offset_ms, group.offset_ms);
}

/* A new server may remember a guard that we gave up. Until we have read its row, a beat that left
 * the group out would say that it is keeping up. */
static bool may_own_guard(const struct group *group)
{
    const struct elector *elector = group->elector;
    return group->row.guard == elector->session.id ||
           (elector->view.has_old_rows && group->told.ever && !row_is_current(group));
}

struct progress progress_describe(struct elector *elector, int64_t now_ms)
{
    int64_t base_ms = time_min(elector->session.answered_ms, now_ms);
    struct progress progress = {.offset_ms = now_ms - base_ms};
    struct group *group = NULL;
    TAILQ_FOREACH (group, &elector->groups, link) {
        if (group_leads(group, now_ms))
            progress_measure(group, now_ms);
        else if (!may_own_guard(group))
            continue;
        progress.known = true;
        add_group(&progress,
                  (struct laggard){
                      .name_hash = group->name_hash,
                      .offset_ms = time_max(group->progress_ms - base_ms, -PROTOCOL_LAG_MAX_MS),
                  });
    }
    /* A beat that was never answered may commit at any time, so there is nothing to count from. */
    progress.known &= elector->session.answered_ms != TIME_NEVER;
    return progress;
}

int64_t progress_lag_ms(int64_t reported_ms)
{
    return reported_ms + reported_ms / SLOW_CLOCK_DIVISOR;
}

static int64_t offset_ms(const struct progress *progress, const struct group *group)
{
    int64_t worst_ms = progress->offset_ms;
    for (size_t i = 0; i < progress->laggard_count; i++)
        if (progress->laggards[i].name_hash == group->name_hash)
            worst_ms = time_min(worst_ms, progress->laggards[i].offset_ms);
    return worst_ms < 0 ? -progress_lag_ms(-worst_ms) : worst_ms;
}

void progress_apply(struct elector *elector)
{
    bool news = false;
    for (size_t i = 0; i < elector->peers.count; i++) {
        struct peer *peer = &elector->peers.list[i];
        peer->progress.known &= !session_is_own(elector, peer->session);
        news |= peer->progress.known;
    }
    struct group *group = news ? TAILQ_FIRST(&elector->groups) : NULL;
    for (; group; group = TAILQ_NEXT(group, link)) {
        const struct row *row = &group->row;
        if (row->main != row->guard || !row_is_current(group) || group_in_leadership(group))
            continue;
        const struct peer *peer = peers_find(elector, row->guard);
        if (peer && peer->progress.known && peer->seen >= row->granted_by)
            group->progress_ms = peer->progress_base_ms + offset_ms(&peer->progress, group);
    }
}
