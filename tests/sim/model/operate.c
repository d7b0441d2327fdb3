/* operate.sql, pin.sql and forget.sql of sql/functions. */
#include <string.h>

#include "base/check.h"

#include "model/internal.h"

size_t model_find_name(const char *const names[MODEL_NAMES], const char *name)
{
    size_t place = 0;
    while (names[place] && strcmp(names[place], name) != 0)
        place++;
    CHECK(place + 1 < MODEL_NAMES);
    return place;
}

bool model_is_drained(const struct model *model, const char *name)
{
    return model->drains[model_find_name(model->drains, name)] != NULL;
}

const char *model_pin_in_force(const struct model_group *group, int64_t wall_ms)
{
    return group->pinned_until_ms == MODEL_NULL || group->pinned_until_ms > wall_ms
               ? group->pinned_to
               : NULL;
}

static void elect_group(const struct transaction *transaction, const struct model_group *group)
{
    model_elect(transaction,
                (struct election){.groups = GROUP_BIT(group - transaction->model->groups)});
}

static void handover(const struct transaction *transaction, struct model_group *group)
{
    struct model *model = transaction->model;
    const char *to = transaction->request->node;
    const struct model_session *owner = model_find_live(model, group->main);
    if (to && owner && strcmp(owner->name, to) == 0)
        return;
    const char *pin = model_pin_in_force(group, transaction->request->wall_ms);
    unsigned bit = GROUP_BIT(group - model->groups);
    group->pinned_to = NULL;
    model_elect(transaction,
                (struct election){.groups = bit, .moving = bit, .reason = "handover", .to = to});
    owner = model_find_live(model, group->main);
    group->pinned_to = pin && owner ? owner->name : pin;
}

static void drain(const struct transaction *transaction, bool drained)
{
    const char **drains = transaction->model->drains;
    size_t place = model_find_name(drains, transaction->request->node);
    if ((drains[place] != NULL) == drained)
        return;
    if (drained)
        drains[place] = transaction->request->node;
    for (; !drained && drains[place]; place++)
        drains[place] = drains[place + 1];
    FOR_SESSIONS(session, transaction->model)
    {
        if (!drained && strcmp(session->name, transaction->request->node) == 0)
            session->resumed_ms = transaction->request->wall_ms;
    }
    model_work_off(transaction);
    model_announce_work(transaction);
}

static void pin(const struct transaction *transaction, struct model_group *group)
{
    const struct request *request = transaction->request;
    const struct model_session *owner = model_find_live(transaction->model, group->main);
    if (!request->node && !owner)
        return;
    group->pinned_to = request->node ? request->node : owner->name;
    group->pinned_until_ms = request->for_ms != 0 ? request->wall_ms + request->for_ms : MODEL_NULL;
    elect_group(transaction, group);
}

static void unpin(const struct transaction *transaction, struct model_group *group)
{
    if (model_pin_in_force(group, transaction->request->wall_ms))
        group->pinned_until_ms = transaction->request->wall_ms;
    group->pinned_to = NULL;
    elect_group(transaction, group);
}

static void forget(const struct transaction *transaction, struct model_group *group)
{
    size_t place = (size_t)(group - transaction->model->groups);
    FOR_SESSIONS(session, transaction->model)
    {
        if (!session->ended && session->candidates[place].exists)
            return;
    }
    elect_group(transaction, group);
    *group = (struct model_group){.name = group->name,
                                  .epoch = group->epoch,
                                  .behind_ms = PROTOCOL_NONE,
                                  .rebalances = group->rebalances,
                                  .pinned_until_ms = MODEL_NULL,
                                  .forgotten = true};
    model_elect(transaction,
                (struct election){.groups = GROUP_BIT(place), .changed = GROUP_BIT(place)});
}

void model_operate(const struct transaction *transaction)
{
    static void (*const on_group[])(const struct transaction *,
                                    struct model_group *) = {[REQUEST_HANDOVER] = handover,
                                                             [REQUEST_PIN] = pin,
                                                             [REQUEST_UNPIN] = unpin,
                                                             [REQUEST_FORGET] = forget};
    struct model *model = transaction->model;
    const struct request *request = transaction->request;
    if (request->kind == REQUEST_REBALANCE) {
        model_rebalance(transaction);
    } else if (!request->group) {
        drain(transaction, request->kind == REQUEST_DRAIN);
    } else {
        size_t place = model_find_group(model, request->group);
        if (place < model->group_count && !model->groups[place].forgotten)
            on_group[request->kind](transaction, &model->groups[place]);
    }
}
