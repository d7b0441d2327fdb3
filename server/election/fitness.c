#include "election/fitness.h"

#include "election/events.h"
#include "election/state.h"
#include "election/transition.h"

void group_set_eligible(struct group *group, bool eligible, const char *why)
{
    group->fitness.ineligible = !eligible;
    if (!eligible)
        replace_text(&group->fitness.why_ineligible, why);
    group_wake(group);
}

void group_require_health(struct group *group, bool required)
{
    group->fitness.needs_health = required;
    group_wake(group);
}

void group_note_healthy(struct group *group)
{
    group->leadership.healthy = true;
    group_wake(group);
}

void group_note_unhealthy(struct group *group, const char *why)
{
    if (group->state != GROUP_LEADING || group->leadership.ending != 0)
        return;
    replace_text(&group->release.detail, why);
    group->leadership.ending |= FACT_UNHEALTHY;
    group_wake(group);
}

void group_require_admission(struct group *group)
{
    group->fitness.needs_admission = true;
    group_wake(group);
}

void group_admit(struct group *group)
{
    group->fitness.admitted_session = group->elector->session.id;
    group->fitness.admitted_view = group->elector->view.number;
    group_wake(group);
}

void group_show_probes(struct group *group, const char *json)
{
    replace_text(&group->fitness.probes, json);
    group->options_version++;
    group_wake(group);
}

void group_set_prober(struct group *group, void *prober)
{
    group->fitness.prober = prober;
}

void *group_prober(const struct group *group)
{
    return group->fitness.prober;
}

bool fitness_is_eligible(const struct group *group)
{
    const struct fitness *fitness = &group->fitness;
    bool admitted = fitness->admitted_session == group->elector->session.id &&
                    fitness->admitted_view == group->elector->view.number;
    return !fitness->ineligible &&
           (admitted || !fitness->needs_admission || group->state == GROUP_LEADING);
}

/* A rival can become able to lead without an election, as when its drain is undone. So a leader
 * that is not eligible repeats its claim once a lease, which holds one. */
int64_t fitness_step(struct group *group, int64_t now_ms)
{
    struct fitness *fitness = &group->fitness;
    if (!fitness->ineligible || group->state != GROUP_LEADING)
        return TIME_NEVER;
    if (now_ms - fitness->repeated_ms >= group->elector->config.lease_ms) {
        fitness->repeated_ms = now_ms;
        group->options_version++;
    }
    return fitness->repeated_ms + group->elector->config.lease_ms;
}
