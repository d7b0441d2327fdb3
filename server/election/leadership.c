#include "election/leadership.h"

#include "election/events.h"
#include "election/lease.h"
#include "election/state.h"
#include "election/transition.h"

static int64_t renewed_ms(const struct group *group)
{
    return group->leadership.detached ? group->leadership.renewed_ms
                                      : group->elector->session.renewed_ms;
}

int64_t group_stop_at_ms(const struct group *group)
{
    if (!group_in_leadership(group))
        return TIME_LONG_AGO;
    return lease_stop_at_ms(renewed_ms(group), group->elector->config.lease_ms);
}

int64_t group_kill_at_ms(const struct group *group)
{
    if (!group_in_leadership(group))
        return TIME_LONG_AGO;
    return lease_kill_at_ms(renewed_ms(group), group->elector->config.lease_ms);
}

bool group_leads(const struct group *group, int64_t now_ms)
{
    return group->state == GROUP_LEADING && group->leadership.ending == 0 &&
           now_ms < group_stop_at_ms(group);
}

/* Runs before anything moves the deadline, so that a node that has said "not leader" once never
 * leads in that epoch again. */
void leadership_check_deadline(struct group *group, int64_t now_ms)
{
    if (group->state == GROUP_LEADING && now_ms >= group_stop_at_ms(group))
        group->leadership.ending |= FACT_LEASE_ENDING;
}

void leadership_detach(struct group *group)
{
    if (!group_in_leadership(group))
        return;
    group->leadership.renewed_ms = renewed_ms(group);
    group->leadership.detached = true;
}

void leadership_lose(struct group *group)
{
    if (!group_in_leadership(group))
        return;
    leadership_detach(group);
    group->leadership.lost = true;
    group->leadership.ending |= FACT_LOST_GUARD;
}

void leadership_check_row(struct group *group, int64_t now_ms)
{
    struct leadership *leadership = &group->leadership;
    if (!group_in_leadership(group) || leadership->lost)
        return;
    if (group->row.guard != leadership->session || group->row.epoch != leadership->epoch) {
        leadership_lose(group);
    } else if (leadership->detached) {
        leadership_check_deadline(group, now_ms);
        leadership->detached = false;
        events_defer(group->elector, EVENT_RENEWED);
    }
}
