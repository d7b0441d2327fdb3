/* Where groups should end up, by docs/placement.md. It shares no code with the model's rules. */
#include <string.h>

#include "world/world.h"

/* The server's clock steps by an hour, or by far less than this. */
#define LONG_STEP_MS 600000

static int64_t wall_ms(const struct world *world)
{
    return world->now_ms + world->database.wall_offset_ms;
}

static bool is_drained(const struct model *model, const char *name)
{
    for (const char *const *drained = model->drains; *drained; drained++)
        if (strcmp(*drained, name) == 0)
            return true;
    return false;
}

/* After the clock has stepped far back, a candidate that was fed before does not get a full window
 * within the run. */
static bool will_fill_window(const struct world *world, const struct model_candidate *candidate)
{
    return candidate->fed_since_ms < wall_ms(world) + LONG_STEP_MS;
}

static bool has_full_window(const struct world *world, const struct model_candidate *candidate)
{
    return candidate->fed_since_ms != MODEL_NULL &&
           candidate->fed_since_ms + candidate->period_ms <= wall_ms(world);
}

static bool may_lead(const struct model *model, const char *pin,
                     const struct model_session *session)
{
    return !is_drained(model, session->name) && (!pin || strcmp(pin, session->name) == 0);
}

/* More is better: no failed probe of late, or else the earliest. */
static int64_t health(const struct world *world, const struct model_candidate *candidate)
{
    bool failed = candidate->unhealthy_at_ms > wall_ms(world) - MODEL_UNHEALTHY_MS;
    return failed ? -candidate->unhealthy_at_ms : INT64_MAX;
}

static bool is_well_placed(const struct world *world, size_t row, const char *pin)
{
    const struct model *model = &world->storage->model;
    const struct model_session *end = model->sessions + model->session_count;
    const struct model_session *leader = NULL;
    bool anybody = false;
    int64_t best_health = INT64_MIN;
    for (const struct model_session *each = model->sessions; each < end; each++) {
        leader = each->shown.id == model->groups[row].main ? each : leader;
        anybody |= may_lead(model, pin, each);
        if (may_lead(model, pin, each))
            best_health = time_max(best_health, health(world, &each->candidates[row]));
    }
    if (!leader)
        return !anybody;
    bool windows_count = false;
    for (const struct model_session *each = model->sessions; each < end; each++)
        windows_count |= may_lead(model, pin, each) &&
                         health(world, &each->candidates[row]) == best_health &&
                         has_full_window(world, &each->candidates[row]);
    for (const struct model_session *each = model->sessions; each < end; each++) {
        int32_t gain = each->candidates[row].priority - leader->candidates[row].priority;
        if (world->plan.rebalance_after_ms != 0 && may_lead(model, pin, each) &&
            health(world, &each->candidates[row]) == best_health &&
            (!windows_count || will_fill_window(world, &each->candidates[row])) &&
            (gain > 0 || (gain == 0 && leader->led - each->led > 1)))
            return false;
    }
    return true;
}

/* For a cluster that is calm otherwise: no pin is about to lapse, and every group has a leader if
 * it can. With rebalance-after, none has a candidate of a higher priority, or an equal one that
 * leads two groups fewer. */
bool placement_is_settled(struct world *world)
{
    const struct model *model = &world->storage->model;
    for (size_t place = 0; place < world->plan.group_count; place++) {
        size_t row = model_find_group(model, group_names[place]);
        const struct model_group *group = &model->groups[row];
        const char *pin = model_pin_in_force(group, wall_ms(world));
        const struct host *leader = world->records[place].leader;
        if (pin && leader && host_leads(leader, place) && strcmp(pin, leader->name) != 0)
            world_fail(world, "pins: %c leads %s, which is pinned to %s", leader->label,
                       group->name, pin);
        if ((pin && group->pinned_until_ms != MODEL_NULL) || !is_well_placed(world, row, pin))
            return false;
    }
    return true;
}

/* The groups may move one after another, each after the longest wait and a round of batches. */
int64_t placement_settles_in_ms(struct world *world)
{
    const struct plan *plan = &world->plan;
    const struct model *model = &world->storage->model;
    int64_t wait_ms = plan->rebalance_after_ms;
    for (size_t row = 0; row < model->group_count; row++) {
        int64_t doubled_ms = plan->rebalance_after_ms;
        for (size_t i = 0; i < MODEL_HISTORY; i++)
            doubled_ms *= model->groups[row].history[i].failed ? 2 : 1;
        wait_ms = time_max(wait_ms, doubled_ms);
    }
    int64_t round_ms = (GROUPS + 1) * (1000 + plan->lease_ms / 5);
    return wait_ms == 0 ? 0 : GROUPS * (wait_ms + round_ms + plan->close_ms);
}
