#include "feed/feed_liveness.h"

#include <stdlib.h>

#include "base/check.h"
#include "base/clock.h"
#include "election/elector.h"

static void on_candidacy_changed(struct policy *policy)
{
    struct feed_liveness *liveness = (struct feed_liveness *)policy;
    liveness->input_ms = liveness->starved_ms = TIME_NEVER;
}

static void on_leadership_began(struct policy *policy)
{
    struct feed_liveness *liveness = (struct feed_liveness *)policy;
    liveness->starved_ms = TIME_NEVER;
    liveness->progress.inherited_ms = group_progress_ms(liveness->group);
}

static int64_t on_progress(struct policy *policy, int64_t now_ms)
{
    const struct feed_liveness *liveness = (struct feed_liveness *)policy;
    bool fed = group_rank(liveness->group)->fed_ms != TIME_NEVER;
    int64_t input_ms = fed ? liveness->input_ms : TIME_LONG_AGO;
    bool starved = liveness->starved_ms != TIME_NEVER;
    return replay_progress_ms(&liveness->progress, starved ? input_ms : TIME_NEVER, now_ms);
}

/* While a producer waits for room, silence is no sign of a dead feed. */
static bool holds_input(const struct feed_liveness *liveness)
{
    const struct replay_source *source = NULL;
    LIST_FOREACH (source, &liveness->progress.sources, link)
        if (stream_holds_input(source->stream))
            return true;
    return false;
}

static int64_t on_step(struct policy *policy, int64_t now_ms)
{
    struct feed_liveness *liveness = (struct feed_liveness *)policy;
    struct rank *rank = group_rank(liveness->group);
    int64_t timeout_ms = group_options(liveness->group)->feed_timeout_ms;
    if (liveness->input_ms == TIME_NEVER)
        liveness->input_ms = rank->idle_ms = now_ms;
    if (timeout_ms == 0) {
        rank->idle_ms = liveness->starved_ms = TIME_NEVER;
        return TIME_NEVER;
    }
    if (rank->idle_ms == TIME_NEVER && now_ms >= liveness->input_ms + timeout_ms) {
        if (holds_input(liveness))
            liveness->input_ms = now_ms;
        else
            rank->idle_ms = liveness->input_ms;
    }
    if (rank->idle_ms == TIME_NEVER)
        return liveness->input_ms + timeout_ms;

    if (!group_leads(liveness->group, now_ms) || !group_is_starved(liveness->group)) {
        liveness->starved_ms = TIME_NEVER;
        rank->yields = false;
        return TIME_NEVER;
    }
    liveness->starved_ms = time_min(liveness->starved_ms, now_ms);
    if (now_ms >= liveness->starved_ms + timeout_ms) {
        liveness->starved_ms = now_ms;
        rank->yields = true;
    }
    return liveness->starved_ms + timeout_ms;
}

struct feed_liveness *feed_liveness_of(struct group *group)
{
    if (!group_policy(group)) {
        struct feed_liveness *liveness = check_alloc(malloc(sizeof *liveness));
        *liveness = (struct feed_liveness){
            .policy = {on_candidacy_changed, on_leadership_began, on_step, on_progress},
            .group = group,
            .input_ms = TIME_NEVER,
            .starved_ms = TIME_NEVER,
        };
        group_set_policy(group, &liveness->policy);
    }
    return (struct feed_liveness *)group_policy(group);
}

void feed_liveness_note_input(struct feed_liveness *liveness, int64_t now_ms)
{
    struct rank *rank = group_rank(liveness->group);
    liveness->input_ms = now_ms;
    if (rank->fed_ms != TIME_NEVER && rank->idle_ms == TIME_NEVER)
        return;
    *rank = (struct rank){.fed_ms = time_min(rank->fed_ms, now_ms), .idle_ms = TIME_NEVER};
    liveness->starved_ms = TIME_NEVER;
    group_wake(liveness->group);
}
