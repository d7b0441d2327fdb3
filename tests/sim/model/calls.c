/* server.sql, sessions.sql and report.sql of sql/functions. */
#include <string.h>

#include "base/check.h"
#include "base/clock.h"
#include "model/internal.h"

void model_init(struct model *model)
{
    *model = (struct model){
        .page_bytes = MODEL_PAGE_BYTES,
        .batch = MODEL_BATCH,
        .moves = MODEL_MOVES,
        .few_nodes = MODEL_FEW_NODES,
        .neighbours = MODEL_NEIGHBOURS,
        .neighbours_shown = MODEL_NEIGHBOURS_SHOWN,
        .started = 1,
        .server = 1,
        .rebalance_at_ms = MODEL_NULL,
        .awaited_since_ms = MODEL_NULL,
    };
}

size_t model_find_group(const struct model *model, const char *name)
{
    size_t place = 0;
    while (place < model->group_count && strcmp(model->groups[place].name, name) != 0)
        place++;
    return place;
}

struct model_session *model_find_session(struct model *model, int64_t id)
{
    FOR_SESSIONS(session, model)
    {
        if (session->shown.id == id)
            return session;
    }
    return NULL;
}

struct model_session *model_find_live(struct model *model, int64_t id)
{
    struct model_session *session = model_find_session(model, id);
    return session && !session->ended ? session : NULL;
}

bool model_is_recent(const struct model_session *session, int64_t wall_ms)
{
    return !session->ended && session->expires_ms - wall_ms > session->shown.lease_ms / 2;
}

bool model_is_usable(const struct model *model, const struct model_session *session,
                     int64_t wall_ms)
{
    return !session->ended && session->expires_ms > wall_ms &&
           !model_is_drained(model, session->name);
}

static void begin_call(struct model *model, const struct call *call)
{
    if (model->server == model->started)
        return;
    model->server = model->started;
    model->quiet_ms = call->lease_ms;
    model_quieten_path(model);
    FOR_SESSIONS(session, model)
    {
        model->quiet_ms = time_max(model->quiet_ms, session->shown.lease_ms);
        session->led = session->ended ? 0 : session->led; /* repair_paths() counts again */
    }
}

static void open_session(struct model *model, const struct call *call, int64_t wall_ms)
{
    if (model_find_session(model, call->session))
        return;
    CHECK(model->session_count < MODEL_SESSIONS);
    size_t place = model->session_count++;
    for (; place > 0 && model->sessions[place - 1].shown.id > call->session; place--)
        model->sessions[place] = model->sessions[place - 1];
    model->sessions[place] = (struct model_session){
        .shown = {.id = call->session, .lease_ms = call->lease_ms},
        .name = call->id,
        .started_ms = wall_ms,
        .resumed_ms = MODEL_NULL,
        .expires_ms = wall_ms + call->lease_ms,
        .url = call->url,
        .ride_out_ms = call->ride_out_ms,
        .heard_from = model->server,
    };
}

/* The caller's session, unless it has ended or a later call has overtaken this one. */
static struct model_session *admit(struct model *model, const struct call *call)
{
    struct model_session *session = model_find_live(model, call->session);
    if (!session || session->last_call >= call->number)
        return NULL;
    session->last_call = call->number;
    return session;
}

static void beat(struct model *model, const struct call *call, int64_t wall_ms)
{
    struct model_session *session = admit(model, call);
    if (!session)
        return;
    session->shown.beat++;
    if (!model_is_recent(session, wall_ms))
        session->resumed_ms = wall_ms;
    session->expires_ms = wall_ms + session->shown.lease_ms;
    session->shown.seen = call->server == model->server ? call->seen : 0;
    session->shown.progress = session->counter_raised ? (struct progress){0} : call->progress;
    session->counter_raised = false;
    session->witnesses = model_live_witnesses(model, &call->witnesses);
    if (call->server == model->server)
        session->heard_from = model->server;
}

static bool end_session(const struct transaction *transaction, struct model_session *session,
                        const char *reason)
{
    if (!session)
        return false;
    const struct request *request = transaction->request;
    session->ended = reason;
    int64_t riding_ms = request->call.kind == CALL_EXPIRE_SESSION ? 0 : session->ride_out_ms;
    session->ended_ms =
        time_min(request->wall_ms - request->call.stopped_ms, session->expires_ms + riding_ms);
    return true;
}

static void expire_session(const struct transaction *transaction)
{
    const struct call *call = &transaction->request->call;
    if (call->target == MODEL_QUIET_SESSION && call->server == transaction->model->server &&
        transaction->model->path_quiet_ms > 0) {
        transaction->model->path_quiet_ms = 0;
        model_work_off(transaction);
    }
    struct model_session *target = model_find_live(transaction->model, call->target);
    if (!target || target->shown.beat != call->target_beat ||
        call->server != transaction->model->server)
        return;
    int64_t left_ms = target->expires_ms - transaction->request->wall_ms;
    int64_t longer_ms = model_watched_lease_ms(target, call->session) - target->shown.lease_ms;
    if (left_ms + longer_ms > 0 && left_ms <= target->shown.lease_ms)
        return;
    end_session(transaction, target, "lease_expired");
    model_work_off(transaction);
}

static void close_session(const struct transaction *transaction)
{
    const struct call *call = &transaction->request->call;
    struct model_session *target = model_find_live(transaction->model, call->target);
    if (end_session(transaction, target, call->reason) &&
        strcmp(call->reason, "lease_expired") == 0)
        model_await_nodes(transaction, target);
    model_work_off(transaction);
    if (model_find_session(transaction->model, call->target) != NULL)
        model_announce_work(transaction);
}

static void settle(const struct transaction *transaction)
{
    struct model *model = transaction->model;
    const struct call *call = &transaction->request->call;
    if (call->server == model->server && call->quiet_ms != PROTOCOL_NONE)
        model->quiet_ms = time_min(model->quiet_ms, call->quiet_ms);
    if (transaction->request->lock_taken)
        return;
    model_rebalance_batch(transaction);
    model_work_off(transaction);
}

static int64_t ago(int64_t wall_ms, int64_t age_ms)
{
    return age_ms == PROTOCOL_NONE ? MODEL_NULL : wall_ms - age_ms;
}

static void store_claim(struct model_candidate *candidate, const struct claim *claim,
                        int64_t wall_ms)
{
    bool same = candidate->exists && candidate->standing == claim->standing;
    *candidate = (struct model_candidate){
        .exists = true,
        .standing = claim->standing,
        .priority = claim->priority,
        .since_ms = candidate->exists ? candidate->since_ms : wall_ms,
        .highest_epoch = claim->highest_epoch,
        .period_ms = claim->period_ms,
        .feed_timeout_ms = claim->feed_timeout_ms,
        .fed_since_ms = ago(wall_ms, claim->fed_ms),
        .idle_since_ms = ago(wall_ms, claim->idle_ms),
        .unhealthy_at_ms = candidate->exists ? candidate->unhealthy_at_ms : MODEL_NULL,
        .standing_since_ms = same ? candidate->standing_since_ms : wall_ms,
        .rebalance_after_ms = claim->rebalance_after_ms,
    };
}

static void report(const struct transaction *transaction)
{
    struct model *model = transaction->model;
    const struct call *call = &transaction->request->call;
    struct model_session *session = admit(model, call);
    if (!session)
        return;
    struct election election = {.reason = "feed_timeout"};
    for (size_t i = 0; i < call->claim_count; i++) {
        const struct claim *claim = &call->claims[i];
        size_t place = model_find_group(model, claim->name);
        if (place == model->group_count) {
            if (claim->standing == STANDING_LEAVING)
                continue;
            CHECK(place < MODEL_GROUPS);
            model->groups[model->group_count++] = (struct model_group){
                .name = claim->name, .behind_ms = PROTOCOL_NONE, .pinned_until_ms = MODEL_NULL};
            election.changed |= GROUP_BIT(place);
        }
        struct model_group *group = &model->groups[place];
        election.groups |= GROUP_BIT(place);
        if (claim->standing != STANDING_LEAVING && group->forgotten) {
            group->forgotten = false;
            election.changed |= GROUP_BIT(place);
        }
        if (claim->rebalance_after_ms != 0 && !group->rebalances) {
            group->rebalances = true;
            if (model->rebalance_at_ms == MODEL_NULL)
                model->rebalance_at_ms = transaction->request->wall_ms;
        }
        store_claim(&session->candidates[place], claim, transaction->request->wall_ms);
        if (group->guard == call->session && group->epoch == claim->free) {
            model_vacate_guard(transaction, group, claim);
            if (claim->reason && strcmp(claim->reason, "unhealthy") == 0)
                session->candidates[place].unhealthy_at_ms = transaction->request->wall_ms;
            election.changed |= GROUP_BIT(place);
        }
        if (claim->yield && group->main == call->session)
            election.moving |= GROUP_BIT(place);
        if (claim->reread)
            election.reread |= GROUP_BIT(place);
    }
    model_elect(transaction, election);
}

static void answer_call(const struct transaction *transaction)
{
    const struct request *request = transaction->request;
    switch (request->call.kind) {
    case CALL_OPEN_SESSION:
        open_session(transaction->model, &request->call, request->wall_ms);
        break;
    case CALL_BEAT:
        beat(transaction->model, &request->call, request->wall_ms);
        break;
    case CALL_POLL:
        break;
    case CALL_REPORT:
        report(transaction);
        break;
    case CALL_SETTLE:
        settle(transaction);
        break;
    case CALL_EXPIRE_SESSION:
        expire_session(transaction);
        break;
    case CALL_CLOSE_SESSION:
        close_session(transaction);
        break;
    }
    if (request->call.brief)
        transaction->answer->reply = (struct reply){.server = transaction->model->server,
                                                    .seen = request->call.seen,
                                                    .retries = PROTOCOL_NONE};
    else
        model_reply(transaction, request->lock_taken);
}

void model_run(struct model *model, const struct request *request, struct answer *answer)
{
    const struct transaction transaction = {model, request, answer};
    answer->notices.count = 0;
    if (request->kind == REQUEST_END_SESSION) {
        if (end_session(&transaction, model_find_live(model, request->call.session),
                        request->call.reason))
            model_announce_work(&transaction);
        return;
    }
    begin_call(model, &request->call);
    if (request->kind == REQUEST_CALL)
        answer_call(&transaction);
    else
        model_operate(&transaction);
}
