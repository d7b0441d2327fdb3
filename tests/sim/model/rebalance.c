/* sql/functions/rebalance.sql. */
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "model/internal.h"

#define REST_MS INT64_C(1000)

enum wait {
    WAIT_OVER,
    WAIT_RUNNING,
    WAIT_PASSED,
};

struct moves {
    const char *cause; /* NULL for either, and then the taker's wait must be over */
    int64_t count;
    size_t stopped_after; /* the place after the last group looked at, if there was no more room */
    int64_t led[MODEL_SESSIONS];
    unsigned groups[MODEL_SESSIONS]; /* that each session is to take */
};

static int64_t room_for_moves(const struct model *model)
{
    int64_t room = model->moves;
    for (const struct model_group *group = model->groups;
         group < model->groups + model->group_count; group++)
        room -= group->reason && strcmp(group->reason, "rebalanced") == 0 &&
                group->main != group->guard;
    return room;
}

static unsigned failures_in_a_row(const struct model_group *group, const char *name)
{
    unsigned count = 0;
    for (size_t i = 0; i < MODEL_HISTORY && group->history[i].leader; i++) {
        const struct model_leadership *ended = &group->history[i];
        if (strcmp(ended->leader, name) != 0)
            continue;
        count += ended->failed;
        if (ended->lasted || !ended->failed)
            break;
    }
    return count;
}

static int64_t distance_ms(int64_t wall_ms, int64_t moment_ms)
{
    return moment_ms == MODEL_NULL ? TIME_NEVER : llabs(wall_ms - moment_ms);
}

static enum wait state_of_wait(const struct transaction *transaction, size_t place,
                               const struct model_session *session)
{
    const struct model_group *group = &transaction->model->groups[place];
    const struct model_candidate *candidate = &session->candidates[place];
    int64_t wall_ms = transaction->request->wall_ms;
    int64_t able_ms = time_min(time_min(distance_ms(wall_ms, candidate->standing_since_ms),
                                        distance_ms(wall_ms, session->resumed_ms)),
                               time_min(distance_ms(wall_ms, group->since_ms),
                                        distance_ms(wall_ms, group->pinned_until_ms)));
    unsigned failures = failures_in_a_row(group, session->name);
    if (candidate->rebalance_after_ms == 0)
        return WAIT_PASSED;
    if (able_ms >= candidate->rebalance_after_ms * (INT64_C(1) << failures))
        return WAIT_OVER;
    return failures == 0 ? WAIT_RUNNING : WAIT_PASSED;
}

static const struct model_session *find_taker(const struct transaction *transaction,
                                              const struct moves *moves, size_t place,
                                              const struct model_session *owner)
{
    const struct model_session *sessions = transaction->model->sessions;
    bool passed[MODEL_SESSIONS] = {0};
    const struct model_session *best = NULL;
    while ((best = model_find_winner(transaction, place, moves->led, passed)) &&
           model_is_recent(best, transaction->request->wall_ms)) {
        int32_t gain = best->candidates[place].priority - owner->candidates[place].priority;
        if (gain < 0 ||
            (gain == 0 && moves->led[owner - sessions] - moves->led[best - sessions] < 2))
            return NULL;
        if (moves->cause)
            return strcmp(moves->cause, gain > 0 ? "priority" : "spread") == 0 ? best : NULL;
        enum wait wait = state_of_wait(transaction, place, best);
        if (wait != WAIT_PASSED)
            return wait == WAIT_OVER ? best : NULL;
        passed[best - sessions] = true;
    }
    return NULL;
}

/* plan_moves(), and then begin_moves(). */
static void move_groups(const struct transaction *transaction, unsigned groups, struct moves *moves)
{
    struct model *model = transaction->model;
    int64_t room = room_for_moves(model);
    for (size_t i = 0; i < model->session_count; i++)
        moves->led[i] = model->sessions[i].led;
    for (size_t place = 0; place < model->group_count && moves->count < room; place++) {
        const struct model_group *group = &model->groups[place];
        const struct model_session *owner = model_find_live(model, group->main);
        if (!(groups & GROUP_BIT(place)) || !owner || group->guard != group->main ||
            !model_is_usable(model, owner, transaction->request->wall_ms) ||
            !model_is_recent(owner, transaction->request->wall_ms))
            continue;
        const struct model_session *taker = find_taker(transaction, moves, place, owner);
        if (!taker)
            continue;
        moves->led[owner - model->sessions]--;
        moves->led[taker - model->sessions]++;
        moves->groups[taker - model->sessions] |= GROUP_BIT(place);
        moves->stopped_after = ++moves->count == room ? place + 1 : 0;
    }
    for (size_t i = 0; i < model->session_count; i++)
        if (moves->groups[i] != 0)
            model_elect(transaction, (struct election){.groups = moves->groups[i],
                                                       .moving = moves->groups[i],
                                                       .reason = "rebalanced",
                                                       .to = model->sessions[i].name});
}

bool model_rebalancing_is_due(const struct transaction *transaction)
{
    const struct model *model = transaction->model;
    int64_t wall_ms = transaction->request->wall_ms;
    return model->rebalance_at_ms != MODEL_NULL && !model_is_quiet(model) &&
           (model->rebalance_at_ms <= wall_ms || model->rebalance_at_ms > wall_ms + 2 * REST_MS) &&
           room_for_moves(model) > 0;
}

static bool has_rebalance_after(struct model *model, size_t place)
{
    FOR_SESSIONS(session, model)
    {
        if (session->candidates[place].rebalance_after_ms != 0)
            return true;
    }
    return false;
}

void model_rebalance_batch(const struct transaction *transaction)
{
    struct model *model = transaction->model;
    if (!model_rebalancing_is_due(transaction) || model_has_groups_to_hand_on(model))
        return;
    unsigned groups = 0;
    size_t count = 0;
    size_t place = model->rebalance_from;
    for (; place < model->group_count && count < model->batch; place++) {
        if (!model->groups[place].rebalances)
            continue;
        groups |= GROUP_BIT(place);
        count++;
        model->groups[place].rebalances = has_rebalance_after(model, place);
    }
    struct moves moves = {0};
    move_groups(transaction, groups, &moves);
    int64_t wall_ms = transaction->request->wall_ms;
    model->rebalance_at_ms = moves.count > 0                            ? wall_ms
                             : groups != 0 || model->rebalance_from > 0 ? wall_ms + REST_MS
                                                                        : MODEL_NULL;
    model->rebalance_from = moves.stopped_after != 0 ? moves.stopped_after
                            : count == model->batch  ? place
                                                     : 0;
}

void model_rebalance(const struct transaction *transaction)
{
    if (!model_is_quiet(transaction->model) && !model_has_groups_to_hand_on(transaction->model))
        move_groups(transaction, ~0U, &(struct moves){.cause = transaction->request->cause});
}
