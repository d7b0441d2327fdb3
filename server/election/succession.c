#include "election/succession.h"

#include "election/leadership.h"
#include "election/state.h"
#include "election/transition.h"

bool group_may_finish(const struct group *group, int64_t now_ms)
{
    return now_ms < group_stop_at_ms(group) &&
           (group->leadership.ending & (FACT_LEASE_ENDING | FACT_LOST_GUARD)) == 0;
}

/* A node that cannot reach the database neither learns that another has left, nor has told the
 * others that it is leaving itself. */
static bool is_in_touch(const struct elector *elector)
{
    return !elector->view.cut_off && !elector->schedule.failing && !elector->session.in_jeopardy &&
           !(elector->done && elector->schedule.calling);
}

bool group_successor(const struct group *group, int64_t *fed_ms)
{
    const struct succession *succession = &group->succession;
    bool known = succession->has_successor && is_in_touch(group->elector);
    *fed_ms = known ? succession->successor_fed_ms : TIME_NEVER;
    return known;
}

bool group_successor_began(const struct group *group)
{
    return group->succession.successor_began;
}

bool group_is_led_elsewhere(const struct group *group)
{
    return group->succession.led_elsewhere && is_in_touch(group->elector);
}

bool group_stood_by(const struct group *group)
{
    return group->stood_by;
}

int64_t group_progress_after_ms(const struct group *group, int64_t epoch, bool *followed)
{
    const struct ended_epoch *ended = group->succession.ended;
    *followed = ended[0].epoch > epoch;
    for (size_t i = 0; i < ENDED_EPOCHS; i++)
        if (ended[i].epoch != 0 && ended[i].epoch <= epoch)
            return ended[i].progress_ms;
    return TIME_LONG_AGO;
}

static bool is_other(const struct elector *elector, int64_t session)
{
    return session != 0 && !session_is_own(elector, session);
}

void succession_on_row(struct group *group, const struct reply_group *read)
{
    const struct elector *elector = group->elector;
    struct succession *succession = &group->succession;
    succession->has_successor = is_other(elector, read->main);
    succession->successor_began = succession->has_successor && read->guard == read->main &&
                                  read->epoch > group->leadership.epoch;
    succession->successor_fed_ms = read->main_fed_ms == PROTOCOL_NONE
                                       ? TIME_NEVER
                                       : elector->schedule.sent_ms - read->main_fed_ms;
    if (group->candidate)
        succession->led_elsewhere = succession->has_successor || is_other(elector, read->guard);
    if (read->epoch <= succession->newest_epoch)
        return;
    memmove(succession->ended + 1, succession->ended,
            sizeof succession->ended - sizeof *succession->ended);
    succession->ended[0] = (struct ended_epoch){succession->newest_epoch, group->progress_ms};
    succession->newest_epoch = read->epoch;
}
