/* When a leader was last seen keeping up, which is where a successor's replay window ends.
 *
 * A beat may be held up on its way, so its arrival says nothing about when it was sent. It
 * therefore counts from the moment at which the PREVIOUS beat was answered. A watcher knows a
 * moment before that beat's commit, and adds the offset to it: the result is never too late. */
#include "election/internal.h"

/* On the leader. Without input it cannot know what it is missing, if others do have some. */
void sighting_measure(struct group *group, int64_t now_ms)
{
    const struct hunger *hunger = &group->hunger;
    group->kept_up_ms = now_ms - services_progress(group, now_ms).behind_ms;
    if (hunger->starved_ms != TIME_NEVER) {
        int64_t input_ms = hunger->fed_ms != TIME_NEVER ? hunger->input_ms : TIME_LONG_AGO;
        group->kept_up_ms = time_min(group->kept_up_ms, time_max(input_ms, group->term.anchor_ms));
    }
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

struct progress sighting_describe(struct elector *elector, int64_t now_ms)
{
    int64_t base_ms = time_min(elector->session.answered_ms, now_ms);
    struct progress progress = {.offset_ms = now_ms - base_ms};
    struct group *group = NULL;
    TAILQ_FOREACH (group, &elector->groups, link) {
        if (group_leads(group, now_ms))
            sighting_measure(group, now_ms);
        else if (!may_own_guard(group))
            continue;
        progress.known = true;
        add_group(&progress,
                  (struct laggard){
                      .name_hash = group->name_hash,
                      .offset_ms = time_max(group->kept_up_ms - base_ms, -PROTOCOL_LAG_MAX_MS),
                  });
    }
    /* A beat that was never answered may commit at any time, so there is nothing to count from. */
    progress.known &= elector->session.answered_ms != TIME_NEVER;
    return progress;
}

static int64_t offset_ms(const struct progress *progress, const struct group *group)
{
    int64_t worst_ms = progress->offset_ms;
    for (size_t i = 0; i < progress->laggard_count; i++)
        if (progress->laggards[i].name_hash == group->name_hash)
            worst_ms = time_min(worst_ms, progress->laggards[i].offset_ms);
    return worst_ms;
}

/* On the others, when their rows are as new as the beats. A beat speaks only for the grants that
 * its sender had read. */
void sighting_apply(struct elector *elector)
{
    bool news = false;
    for (size_t i = 0; i < elector->peer_count; i++) {
        struct peer *peer = &elector->peers[i];
        peer->progress.known &= !session_is_own(elector, peer->session);
        news |= peer->progress.known;
    }
    struct group *group = news ? TAILQ_FIRST(&elector->groups) : NULL;
    for (; group; group = TAILQ_NEXT(group, link)) {
        const struct row *row = &group->row;
        if (row->main != row->guard || !row_is_current(group) || group_has_term(group))
            continue;
        const struct peer *peer = peers_find(elector, row->guard);
        if (peer && peer->progress.known && peer->seen >= row->granted_by)
            group->kept_up_ms = peer->progress_base_ms + offset_ms(&peer->progress, group);
    }
}
