/* guards.sql and elect.sql of sql/functions. */
#include <string.h>

#include "base/check.h"
#include "base/clock.h"
#include "model/internal.h"

#define HOUR_MS 3600000

/* One group's candidates, as rank_candidates() sees them. */
struct field {
    const struct transaction *transaction;
    const struct election *election;
    size_t place;
    int64_t newest_input_ms;
    /* For model_find_winner() only. */
    const int64_t *led;
    const bool *passed;
};

static bool is_failure(const char *reason)
{
    static const char *const orderly[] = {"resigned", "handover", "drained", "rebalanced",
                                          "pinned"};
    for (size_t i = 0; i < COUNT_OF(orderly); i++)
        if (strcmp(reason, orderly[i]) == 0)
            return false;
    return true;
}

void model_vacate_guard(const struct transaction *transaction, struct model_group *group,
                        const struct claim *claim)
{
    const struct model_session *owner = model_find_session(transaction->model, group->guard);
    const char *reason = claim && claim->reason ? claim->reason
                         : owner->ended         ? owner->ended
                                                : group->reason;
    int64_t ended_ms =
        owner->ended ? owner->ended_ms
                     : time_min(transaction->request->wall_ms - (claim ? claim->stopped_ms : 0),
                                owner->expires_ms);
    memmove(group->history + 1, group->history, sizeof group->history - sizeof *group->history);
    group->history[0] = (struct model_leadership){.leader = owner->name,
                                                  .failed = reason && is_failure(reason),
                                                  .lasted = ended_ms - group->since_ms >= HOUR_MS};

    const char *mark = claim && claim->mark ? claim->mark : "";
    CHECK(strlen(mark) < sizeof group->mark);
    group->guard = 0;
    memcpy(group->mark, mark, strlen(mark) + 1);
    group->behind_ms = claim ? claim->behind_ms : PROTOCOL_NONE;
}

static bool clear_departed(const struct transaction *transaction, size_t place)
{
    struct model *model = transaction->model;
    struct model_group *group = &model->groups[place];
    bool orphaned = group->guard != 0 && !model_find_live(model, group->guard);
    if (orphaned)
        model_vacate_guard(transaction, group, NULL);
    FOR_SESSIONS(session, model)
    {
        struct model_candidate *candidate = &session->candidates[place];
        if (session->ended ||
            (candidate->standing == STANDING_LEAVING && session->shown.id != group->guard))
            *candidate = (struct model_candidate){0};
    }
    return orphaned;
}

static bool is_barred(const struct field *field, const struct model_session *session)
{
    const char *pin = model_pin_in_force(&field->transaction->model->groups[field->place],
                                         field->transaction->request->wall_ms);
    return pin && strcmp(pin, session->name) != 0;
}

static bool is_able(const struct field *field, const struct model_session *session)
{
    return session->candidates[field->place].standing == STANDING_READY &&
           model_is_usable(field->transaction->model, session,
                           field->transaction->request->wall_ms) &&
           !is_barred(field, session);
}

static int64_t newest_input_ms(const struct field *field)
{
    int64_t newest_ms = MODEL_NULL;
    FOR_SESSIONS(session, field->transaction->model)
    {
        const struct model_candidate *candidate = &session->candidates[field->place];
        int64_t idle_ms = candidate->idle_since_ms;
        if (is_able(field, session) && candidate->fed_since_ms != MODEL_NULL &&
            candidate->feed_timeout_ms > 0)
            newest_ms = time_max(newest_ms, idle_ms == MODEL_NULL ? INT64_MAX : idle_ms);
    }
    return newest_ms;
}

static bool is_starved(const struct field *field, const struct model_session *session)
{
    const struct model_candidate *candidate = &session->candidates[field->place];
    return candidate->exists && candidate->idle_since_ms != MODEL_NULL &&
           candidate->idle_since_ms + candidate->feed_timeout_ms < field->newest_input_ms;
}

static bool competes(const struct field *field, const struct model_session *session)
{
    const char *to = field->election->to;
    if ((field->election->moving & GROUP_BIT(field->place)) == 0)
        return is_able(field, session);
    return is_able(field, session) && (!to || strcmp(to, session->name) == 0) &&
           session->shown.id != field->transaction->model->groups[field->place].main;
}

/* Compared from the first to the last; more is better. */
struct merits {
    int64_t of[8];
};

static struct merits merits(const struct field *field, const struct model_session *session)
{
    const struct model_candidate *candidate = &session->candidates[field->place];
    bool was_unhealthy =
        candidate->unhealthy_at_ms > field->transaction->request->wall_ms - MODEL_UNHEALTHY_MS;
    size_t at = (size_t)(session - field->transaction->model->sessions);
    return (struct merits){{
        model_is_recent(session, field->transaction->request->wall_ms),
        was_unhealthy ? -candidate->unhealthy_at_ms : INT64_MAX,
        !is_starved(field, session),
        candidate->fed_since_ms != MODEL_NULL &&
            candidate->fed_since_ms + candidate->period_ms <= field->transaction->request->wall_ms,
        candidate->priority,
        !field->passed || !field->passed[at],
        field->led ? -field->led[at] : -session->led,
        -candidate->since_ms,
    }};
}

static bool is_better(struct merits a, struct merits b)
{
    for (size_t i = 0; i < COUNT_OF(a.of); i++)
        if (a.of[i] != b.of[i])
            return a.of[i] > b.of[i];
    return false;
}

static struct model_session *find_best(const struct field *field)
{
    struct model_session *best = NULL;
    FOR_SESSIONS(session, field->transaction->model)
    {
        if (competes(field, session) &&
            (!best || is_better(merits(field, session), merits(field, best))))
            best = session;
    }
    return best;
}

struct model_session *model_find_winner(const struct transaction *transaction, size_t place,
                                        const int64_t *led, const bool *passed)
{
    struct field field = {.transaction = transaction,
                          .election = &(struct election){0},
                          .place = place,
                          .led = led,
                          .passed = passed};
    field.newest_input_ms = newest_input_ms(&field);
    struct model_session *best = find_best(&field);
    return best && !passed[best - transaction->model->sessions] ? best : NULL;
}

/* Why main must be given anew, or NULL. */
static const char *find_reason(const struct field *field, const struct model_session *owner)
{
    const struct election *election = field->election;
    if (!owner || owner->candidates[field->place].standing == STANDING_LEAVING)
        return "resigned";
    if (owner->candidates[field->place].standing == STANDING_FAILING)
        return "service_failed";
    if (model_is_drained(field->transaction->model, owner->name))
        return "drained";
    if (owner->candidates[field->place].standing == STANDING_INELIGIBLE &&
        (find_best(field) ||
         field->transaction->model->groups[field->place].guard != owner->shown.id))
        return "ineligible";
    if (is_barred(field, owner))
        return "pinned";
    bool moves = (election->moving & GROUP_BIT(field->place)) != 0 && find_best(field) &&
                 (strcmp(election->reason, "feed_timeout") != 0 || is_starved(field, owner));
    return moves ? election->reason : NULL;
}

static bool is_wanted(struct model *model, size_t place)
{
    FOR_SESSIONS(session, model)
    {
        if (session->candidates[place].standing == STANDING_READY)
            return true;
    }
    return false;
}

static bool grant_guard(const struct field *field, const struct model_session *owner)
{
    const struct request *request = field->transaction->request;
    struct model *model = field->transaction->model;
    struct model_group *group = &model->groups[field->place];
    if (model_is_quiet(model) || (request->fenced && strcmp(request->fenced, group->name) == 0))
        return false;
    int64_t last = time_max(group->epoch, owner->candidates[field->place].highest_epoch);
    group->guard = owner->shown.id;
    group->since_ms = request->wall_ms;
    group->epoch = time_max(last + 1, request->wall_ms);
    return true;
}

static void elect_one(const struct transaction *transaction, struct election *election,
                      size_t place, int64_t version)
{
    struct model *model = transaction->model;
    struct model_group *group = &model->groups[place];
    bool changed = clear_departed(transaction, place);
    struct field field = {.transaction = transaction, .election = election, .place = place};
    field.newest_input_ms = newest_input_ms(&field);

    struct model_session *owner = model_find_live(model, group->main);
    const char *reason = find_reason(&field, owner);
    if (reason && owner)
        owner->led--;
    bool held = election->hold && group->guard == 0 && (election->moving & GROUP_BIT(place)) == 0;
    if (reason && (owner = held ? NULL : find_best(&field)))
        owner->led++;
    int64_t main = owner ? owner->shown.id : 0;
    bool starved = owner && is_starved(&field, owner);
    if (group->guard == 0)
        reason = NULL;
    else if (!reason || group->guard != group->main)
        reason = group->reason;

    bool due = owner && group->guard == 0;
    bool granted = due && grant_guard(&field, owner);
    bool waiting = owner ? due && !granted : is_wanted(model, place);
    group->retries = waiting ? group->retries + 1 : 0;

    if (changed || granted || main != group->main)
        election->changed |= GROUP_BIT(place);
    model_concern(election->notice, main);
    if (election->changed & GROUP_BIT(place)) {
        model_concern(election->notice, group->main);
        model_concern(election->notice, group->guard);
    }
    if (starved != group->starved)
        election->reread |= GROUP_BIT(place);
    if (((election->changed | election->reread) & GROUP_BIT(place)) == 0)
        return;
    group->main = main;
    group->reason = reason;
    group->starved = starved;
    group->pinned_to = model_pin_in_force(group, transaction->request->wall_ms);
    group->version = version;
}

void model_elect(const struct transaction *transaction, struct election election)
{
    struct model *model = transaction->model;
    int64_t version = model->version;
    struct notice notice = {0};
    election.notice = &notice;
    election.hold = model_is_quiet(model) || model_keep_awaiting(transaction);
    for (size_t place = 0; place < model->group_count; place++)
        if (election.groups & GROUP_BIT(place))
            elect_one(transaction, &election, place, ++version);
    if ((election.changed | election.reread) == 0)
        return;
    model->version = version;
    FOR_SESSIONS(session, model)
    session->led = session->ended ? 0 : session->led;
    notice.version = version;
    if (election.changed != 0)
        model_announce_change(transaction, &notice);
}

static unsigned candidacies(const struct model_session *session)
{
    unsigned groups = 0;
    for (size_t place = 0; place < MODEL_GROUPS; place++)
        groups |= session->candidates[place].exists ? GROUP_BIT(place) : 0;
    return groups;
}

static unsigned outstanding_groups(struct model *model)
{
    unsigned ended = 0;
    FOR_SESSIONS(session, model)
    ended |= session->ended ? candidacies(session) : 0;
    unsigned drained = 0;
    unsigned waiting = 0;
    for (size_t place = 0; place < model->group_count; place++) {
        const struct model_session *owner = model_find_session(model, model->groups[place].main);
        if (owner && owner->led > 0 && model_is_drained(model, owner->name))
            drained |= GROUP_BIT(place);
        if (model->groups[place].retries > 0 && !model_is_quiet(model))
            waiting |= GROUP_BIT(place);
    }
    return ended != 0 ? ended : drained != 0 ? drained : waiting;
}

/* The least tried first. */
static unsigned take_batch(const struct model *model, unsigned groups)
{
    unsigned batch = 0;
    for (size_t count = 0; count < model->batch && groups != batch; count++) {
        size_t next = MODEL_GROUPS;
        for (size_t place = 0; place < model->group_count; place++)
            if ((groups & ~batch & GROUP_BIT(place)) &&
                (next == MODEL_GROUPS ||
                 model->groups[place].retries < model->groups[next].retries))
                next = place;
        batch |= GROUP_BIT(next);
    }
    return batch;
}

void model_work_off(const struct transaction *transaction)
{
    struct model *model = transaction->model;
    unsigned groups = take_batch(model, outstanding_groups(model));
    if (groups != 0)
        model_elect(transaction, (struct election){.groups = groups});
    model_withdraw_witnesses(model);
    struct model_session *kept = model->sessions;
    FOR_SESSIONS(session, model)
    {
        if (session->ended && candidacies(session) == 0)
            continue;
        if (kept != session)
            *kept = *session;
        kept++;
    }
    model->session_count = (size_t)(kept - model->sessions);
}
