/* sql/functions/reply.sql. */
#include <string.h>

#include "base/clock.h"
#include "model/internal.h"

#define ROW_BYTES 100

bool model_has_groups_to_hand_on(struct model *model)
{
    FOR_SESSIONS(session, model)
    {
        if (session->ended || (session->led > 0 && model_is_drained(model, session->name)))
            return true;
    }
    return false;
}

static int64_t outstanding(const struct transaction *transaction, int64_t caller_id)
{
    struct model *model = transaction->model;
    if (model_has_groups_to_hand_on(model) || model_rebalancing_is_due(transaction))
        return 0;
    const struct model_session *caller = model_find_session(model, caller_id);
    if (model_is_quiet(model) || !caller || model_is_drained(model, caller->name))
        return PROTOCOL_NONE;
    int64_t least = PROTOCOL_NONE;
    for (size_t place = 0; place < model->group_count; place++) {
        const struct model_group *group = &model->groups[place];
        bool concerned = group->main != 0 ? group->main == caller_id
                                          : caller->candidates[place].standing == STANDING_READY;
        const char *pin = model_pin_in_force(group, transaction->request->wall_ms);
        concerned &= !pin || strcmp(pin, caller->name) == 0;
        if (concerned && group->retries > 0 && (least == PROTOCOL_NONE || group->retries < least))
            least = group->retries;
    }
    return least;
}

static const struct model_group *next_changed(const struct model *model, int64_t seen)
{
    const struct model_group *next = NULL;
    for (size_t place = 0; place < model->group_count; place++) {
        const struct model_group *group = &model->groups[place];
        if (group->version > seen && (!next || group->version < next->version))
            next = group;
    }
    return next;
}

static void add_owner(struct answer *answer, const struct model_session *owner, int64_t caller)
{
    for (size_t i = 0; i < answer->reply.owner_count; i++)
        if (answer->owners[i].session == owner->shown.id)
            return;
    answer->owners[answer->reply.owner_count++] =
        (struct reply_owner){.session = owner->shown.id,
                             .id = owner->name,
                             .lease_ms = model_watched_lease_ms(owner, caller)};
}

static int64_t main_fed_ms(struct model *model, const struct model_group *group, int64_t wall_ms)
{
    const struct model_session *owner = model_find_session(model, group->main);
    const struct model_candidate *candidate =
        owner ? &owner->candidates[group - model->groups] : NULL;
    if (!candidate || !candidate->exists || candidate->fed_since_ms == MODEL_NULL)
        return PROTOCOL_NONE;
    int64_t since_ms = time_max(time_min(candidate->since_ms, candidate->fed_since_ms),
                                candidate->fed_since_ms - candidate->period_ms);
    return time_max(wall_ms - since_ms, 0);
}

static void add_page(struct model *model, const struct call *call, int64_t wall_ms,
                     struct answer *answer)
{
    int64_t seen = call->seen;
    struct reply *reply = &answer->reply;
    size_t bytes = 0;
    for (const struct model_group *group = NULL; (group = next_changed(model, seen));) {
        bytes += ROW_BYTES + strlen(group->name) + strlen(group->mark);
        if (bytes > model->page_bytes) {
            reply->more = true;
            reply->seen = seen;
            return;
        }
        seen = group->version;
        char *mark = memcpy(answer->marks[reply->group_count], group->mark, sizeof group->mark);
        answer->groups[reply->group_count++] = (struct reply_group){
            .name = group->name,
            .main = group->main,
            .guard = group->guard,
            .epoch = group->epoch,
            .reason = group->reason,
            .starved = group->starved,
            .mark = mark[0] != '\0' ? mark : NULL,
            .behind_ms = group->behind_ms,
            .main_fed_ms = main_fed_ms(model, group, wall_ms),
            .forgotten = group->forgotten,
        };
        const struct model_session *owner = model_find_live(model, group->guard);
        if (owner)
            add_owner(answer, owner, call->session);
    }
}

void model_reply(const struct transaction *transaction, bool yielded)
{
    struct model *model = transaction->model;
    struct answer *answer = transaction->answer;
    const struct call *call = &transaction->request->call;
    int64_t retries = outstanding(transaction, call->session);
    answer->reply = (struct reply){
        .server = model->server,
        .quiet_ms = model->quiet_ms,
        .seen = model->version,
        .retries = yielded && retries == 0 ? 1 : retries,
        .sessions = answer->sessions,
        .gone = answer->gone,
        .groups = answer->groups,
        .owners = answer->owners,
    };
    model_show_sessions(transaction);
    if (call->kind == CALL_BEAT && call->ride_out_ms > 0)
        model_offer_witnesses(transaction);
    if (call->server == model->server && call->seen < model->version)
        add_page(model, call, transaction->request->wall_ms, answer);
}
