/* The deadlines of a leadership. They follow the session's lease, but only while the database is
 * known to hold this guard for this session. */
#include "election/internal.h"
#include "election/lease.h"
#include "election/transition.h"

static int64_t renewed_ms(const struct group *group)
{
    return group->term.pinned ? group->term.renewed_ms : group->elector->session.renewed_ms;
}

int64_t group_stop_at_ms(const struct group *group)
{
    if (!group_has_term(group))
        return TIME_LONG_AGO;
    return lease_stop_at_ms(renewed_ms(group), group->elector->config.lease_ms);
}

int64_t group_kill_at_ms(const struct group *group)
{
    if (!group_has_term(group))
        return TIME_LONG_AGO;
    return lease_kill_at_ms(renewed_ms(group), group->elector->config.lease_ms);
}

bool group_leads(const struct group *group, int64_t now_ms)
{
    return group->state == GROUP_LEADING && group->term.ending == 0 &&
           now_ms < group_stop_at_ms(group);
}

/* Runs before anything moves the deadline, so that a node that has said "not leader" once never
 * leads in that epoch again. */
void term_check_deadline(struct group *group, int64_t now_ms)
{
    if (group->state == GROUP_LEADING && now_ms >= group_stop_at_ms(group))
        group->term.ending |= FACT_LEASE_ENDING;
}

void term_pin(struct group *group)
{
    if (!group_has_term(group))
        return;
    group->term.renewed_ms = renewed_ms(group);
    group->term.pinned = true;
}

void term_lose(struct group *group)
{
    if (!group_has_term(group))
        return;
    term_pin(group);
    group->term.lost = true;
    group->term.ending |= FACT_LOST_GUARD;
}

void term_check_row(struct group *group, int64_t now_ms)
{
    struct term *term = &group->term;
    if (!group_has_term(group) || term->lost)
        return;
    if (group->row.guard != term->session || group->row.epoch != term->epoch) {
        term_lose(group);
    } else if (term->pinned) {
        term_check_deadline(group, now_ms);
        term->pinned = false;
        elector_owe(group->elector, EVENT_RENEWED);
    }
}
