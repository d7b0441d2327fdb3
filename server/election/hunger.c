/* Dead feeds. Each candidate reports only when its input begins, pauses for a feed-timeout, and
 * resumes. The database compares them and calls the owner starved; the leader yields if that has
 * lasted for another feed-timeout, which is time enough for a pause everywhere to be reported. */
#include "election/internal.h"

void hunger_reset(struct group *group, int64_t now_ms)
{
    group->hunger = (struct hunger){
        .fed_ms = TIME_NEVER, .input_ms = now_ms, .idle_ms = now_ms, .starved_ms = TIME_NEVER};
}

void group_note_input(struct group *group, int64_t now_ms)
{
    struct hunger *hunger = &group->hunger;
    hunger->input_ms = now_ms;
    if (hunger->fed_ms != TIME_NEVER && hunger->idle_ms == TIME_NEVER)
        return;
    *hunger = (struct hunger){.fed_ms = time_min(hunger->fed_ms, now_ms),
                              .input_ms = now_ms,
                              .idle_ms = TIME_NEVER,
                              .starved_ms = TIME_NEVER};
    elector_touch(group);
}

/* Returns when to look again. */
static int64_t watch_starvation(struct group *group, int64_t now_ms)
{
    struct hunger *hunger = &group->hunger;
    int64_t timeout_ms = group->options.feed_timeout_ms;
    if (!group_leads(group, now_ms) || !group->row.starved) {
        hunger->starved_ms = TIME_NEVER;
        hunger->yields = false;
        return TIME_NEVER;
    }
    hunger->starved_ms = time_min(hunger->starved_ms, now_ms);
    if (now_ms >= hunger->starved_ms + timeout_ms) {
        hunger->starved_ms = now_ms;
        hunger->yields = true;
    }
    return hunger->starved_ms + timeout_ms;
}

int64_t hunger_step(struct group *group, int64_t now_ms)
{
    struct hunger *hunger = &group->hunger;
    int64_t timeout_ms = group->options.feed_timeout_ms;
    if (!group->candidate)
        return TIME_NEVER;
    if (hunger->input_ms == TIME_NEVER)
        hunger_reset(group, now_ms);
    if (timeout_ms == 0) {
        hunger->idle_ms = hunger->starved_ms = TIME_NEVER;
        return TIME_NEVER;
    }
    if (hunger->idle_ms == TIME_NEVER && now_ms >= hunger->input_ms + timeout_ms) {
        if (services_progress(group, now_ms).holding_input)
            hunger->input_ms = now_ms;
        else
            hunger->idle_ms = hunger->input_ms;
    }
    return hunger->idle_ms == TIME_NEVER ? hunger->input_ms + timeout_ms
                                         : watch_starvation(group, now_ms);
}
