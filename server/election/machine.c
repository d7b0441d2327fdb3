#include "election/machine.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/limits.h"
#include "election/claims.h"
#include "election/events.h"
#include "election/fitness.h"
#include "election/group.h"
#include "election/leadership.h"
#include "election/lease.h"
#include "election/progress.h"
#include "election/service.h"
#include "election/session.h"
#include "election/transition.h"

#define BACKOFF_FIRST_MS 500
/* A close that is over this soon gives up main and guard in one commit. */
#define QUICK_CLOSE_MS 10
/* Timers on which no promise depends are rounded up to this, so that many share one sweep. */
#define TIMER_GRAIN_MS 20

static bool owns_guard(const struct group *group)
{
    int64_t session = group->elector->session.id;
    return session != 0 && row_is_current(group) && group->row.guard == session;
}

static unsigned main_fact(const struct group *group)
{
    int64_t session = group->elector->session.id;
    enum standing standing = claims_standing(group);
    bool leads_on = standing == STANDING_INELIGIBLE && group->state == GROUP_LEADING;
    if (session == 0 || (standing != STANDING_READY && !leads_on))
        return FACT_LOST_MAIN;
    if (!row_is_current(group))
        return 0;
    return group->row.main == session ? FACT_HAS_MAIN : FACT_LOST_MAIN;
}

static unsigned gather_facts(struct group *group, int64_t now_ms)
{
    const struct elector *elector = group->elector;
    leadership_check_deadline(group, now_ms);
    unsigned facts = main_fact(group) | (group->candidate ? FACT_CANDIDATE : FACT_LEFT);
    if ((facts & FACT_HAS_MAIN) && owns_guard(group) && group->row.epoch > group->spent_epoch &&
        now_ms < lease_stop_at_ms(elector->session.renewed_ms, elector->config.lease_ms))
        facts |= FACT_HAS_GUARD;
    if (group->state == GROUP_LEADING)
        facts |= group->leadership.ending;
    if (group->open_count == 0)
        facts |= FACT_ALL_CLOSED;
    return facts;
}

static void clear_release(struct group *group)
{
    free(group->release.detail);
    free(group->release.mark);
    group->release = (struct release){0};
}

static void begin_leadership(struct group *group, int64_t now_ms)
{
    group->leadership = (struct leadership){
        .session = group->elector->session.id, .epoch = group->row.epoch, .started_ms = now_ms};
    group->spent_epoch = group->row.epoch;
    if (group->policy)
        group->policy->leadership_began(group->policy);
    group->elector->leadership_count++;
    group->elector->session.began_ms = now_ms;
    clear_release(group);
}

static bool is_failure(const struct transition *transition)
{
    return transition->fact == FACT_SERVICE_FAILED || transition->fact == FACT_UNHEALTHY;
}

static void begin_close(struct group *group, const struct transition *transition, int64_t now_ms)
{
    struct elector *elector = group->elector;
    /* Past its deadline the node may have been frozen, with input waiting that it has not read. */
    if ((group->leadership.ending & FACT_LEASE_ENDING) == 0)
        progress_measure(group, now_ms);
    if (transition->fact == FACT_LEASE_ENDING && elector->session.failure[0] != '\0')
        replace_text(&group->release.detail, elector->session.failure);
    if (transition->fact == FACT_LOST_MAIN && strcmp(group->row.reason, "ineligible") == 0)
        replace_text(&group->release.detail, group->fitness.why_ineligible);
    group->release.reason = transition->reason;
    group->release.lagging = group->progress_ms < now_ms;
    if (now_ms - group->leadership.started_ms >= LIMIT_BACKOFF_MAX_MS)
        group->backoff_ms = 0;
    if (is_failure(transition)) {
        group->backoff_ms =
            time_min(time_max(2 * group->backoff_ms, BACKOFF_FIRST_MS), LIMIT_BACKOFF_MAX_MS);
        group->backoff_until_ms = TIME_NEVER; /* it counts from the end of the close */
    }
    if (elector->closing_count++ == 0)
        elector->schedule.report_after_ms = now_ms + QUICK_CLOSE_MS;
}

static void end_leadership(struct group *group, int64_t now_ms)
{
    struct elector *elector = group->elector;
    /* A node that was frozen learns only now of work that was killed at the deadline. */
    group->release.stopped_ms = time_min(now_ms, group_kill_at_ms(group));
    if (group->leadership.session == elector->session.id) {
        group->release.epoch = group->leadership.epoch;
        group->release.led = true;
    }
    if (group->backoff_until_ms == TIME_NEVER)
        group->backoff_until_ms = now_ms + group->backoff_ms;
    elector->leadership_count--;
    if (--elector->closing_count == 0)
        elector->schedule.report_after_ms = TIME_LONG_AGO;
    session_end_leadership(elector, group->leadership.session, group->release.stopped_ms);
}

static void take_transition(struct group *group, const struct transition *transition,
                            int64_t now_ms)
{
    if (transition->to == GROUP_LEADING)
        begin_leadership(group, now_ms);
    else if (transition->to == GROUP_CLOSING)
        begin_close(group, transition, now_ms);
    else if (transition->from == GROUP_CLOSING)
        end_leadership(group, now_ms);
    bool in_leadership = group_in_leadership(group) || transition->to == GROUP_LEADING;
    group->state = transition->to;

    const char *cause = NULL;
    if (is_failure(transition))
        cause = group->release.detail;
    else if (transition->fact == FACT_LOST_MAIN && in_leadership && group->row.reason[0] != '\0')
        cause = group->row.reason;
    char text[2 * LIMIT_DETAIL_BYTES];
    if (cause)
        (void)snprintf(text, sizeof text, "%s: %s", transition->text, cause);
    elector_emit(group->elector,
                 &(struct event){.kind = EVENT_STATE,
                                 .group = group,
                                 .from = transition->from,
                                 .to = transition->to,
                                 .epoch = in_leadership ? group->leadership.epoch : 0,
                                 .text = cause ? text : transition->text});
}

/* A guard that came after main had gone, or that a new server remembers from an earlier leadership.
 */
static void free_unused_guard(struct group *group)
{
    const struct row *row = &group->row;
    if (group_in_leadership(group) || !owns_guard(group) || row->epoch == group->release.epoch ||
        (row->epoch > group->spent_epoch && main_fact(group) == FACT_HAS_MAIN))
        return;
    clear_release(group);
    group->release.epoch = row->epoch;
    group->spent_epoch = time_max(group->spent_epoch, row->epoch);
}

static void emit_warnings(struct group *group)
{
    struct event event = {.group = group};
    if (group->blocked) {
        group->blocked = false;
        event.kind = EVENT_BLOCKED;
        event.text = group->row.blocked_by;
        elector_emit(group->elector, &event);
    }
    if (group->rejection) {
        event.kind = EVENT_REJECTED;
        event.text = group->rejection;
        group->rejection = NULL;
        elector_emit(group->elector, &event);
    }
}

static void set_timer(struct group *group, int64_t at_ms)
{
    if (group->backoff_until_ms != 0)
        at_ms = time_min(at_ms, group->backoff_until_ms);
    if (group->claim_retry.at_ms != 0)
        at_ms = time_min(at_ms, group->claim_retry.at_ms);
    if (at_ms != TIME_NEVER)
        at_ms += TIMER_GRAIN_MS - at_ms % TIMER_GRAIN_MS;
    if (group->state == GROUP_LEADING && group->leadership.detached)
        at_ms = time_min(at_ms, group_stop_at_ms(group));
    group->wake_at_ms = at_ms;
    group->elector->sweep_at_ms = time_min(group->elector->sweep_at_ms, at_ms);
}

void machine_step(struct group *group, int64_t now_ms)
{
    if (now_ms >= group->backoff_until_ms)
        group->backoff_until_ms = 0;
    if (now_ms >= group->claim_retry.at_ms)
        group->claim_retry.at_ms = 0;
    if (group->candidate && row_is_current(group) && group->row.guard != 0 &&
        !session_is_own(group->elector, group->row.guard))
        group->stood_by = true;

    const struct transition *transition = NULL;
    while ((transition = transition_find(group->state, gather_facts(group, now_ms)))) {
        take_transition(group, transition, now_ms);
        if (group_in_leadership(group)) {
            services_step(group, now_ms);
            group_announce(group, now_ms);
        }
    }
    services_step(group, now_ms);
    free_unused_guard(group);
    bool ranked = group->candidate && group->policy;
    int64_t rank_at_ms = ranked ? group->policy->step(group->policy, now_ms) : TIME_NEVER;
    set_timer(group, time_min(rank_at_ms, fitness_step(group, now_ms)));
    claims_review(group);
    emit_warnings(group);
    group_announce(group, now_ms);
}
