/* sql/functions/witnesses.sql, with all nodes on one host. */
#include "base/clock.h"
#include "model/internal.h"

bool model_lists(const struct witness_list *list, int64_t session)
{
    for (size_t i = 0; i < list->count; i++)
        if (list->sessions[i] == session)
            return true;
    return false;
}

int64_t model_watched_lease_ms(const struct model_session *session, int64_t watcher)
{
    if (session->witnesses.count == 0 || model_lists(&session->witnesses, watcher))
        return session->shown.lease_ms;
    return session->shown.lease_ms + session->ride_out_ms * 10 / 9;
}

struct witness_list model_live_witnesses(struct model *model, const struct witness_list *named)
{
    struct witness_list live = {0};
    FOR_SESSIONS(session, model)
    {
        if (!session->ended && model_lists(named, session->shown.id))
            live.sessions[live.count++] = session->shown.id;
    }
    return live;
}

void model_offer_witnesses(const struct transaction *transaction)
{
    struct answer *answer = transaction->answer;
    const struct model_session *own =
        model_find_live(transaction->model, transaction->request->call.session);
    answer->reply.offers = answer->offers;
    for (int rank = 0; own && rank < 4; rank++) {
        for (size_t at = transaction->model->session_count; at-- > 0;) {
            const struct model_session *other = &transaction->model->sessions[at];
            int64_t id = other->shown.id;
            if (!other->ended && other != own && other->ride_out_ms > 0 && other->url &&
                other->shown.lease_ms == own->shown.lease_ms &&
                2 * !model_lists(&own->witnesses, id) + (id > own->shown.id) == rank &&
                answer->reply.offer_count < PROTOCOL_OFFERS)
                answer->offers[answer->reply.offer_count++] =
                    (struct reply_owner){.session = id, .id = other->name, .url = other->url};
        }
    }
}

void model_withdraw_witnesses(struct model *model)
{
    FOR_SESSIONS(session, model)
    {
        if (session->ended || session->witnesses.count == 0 ||
            model_live_witnesses(model, &session->witnesses).count == session->witnesses.count)
            continue;
        session->witnesses.count = 0;
        session->shown.beat++;
        session->shown.progress = (struct progress){0};
        session->counter_raised = true;
    }
}

void model_quieten_path(struct model *model)
{
    FOR_SESSIONS(session, model)
    {
        if (session->ride_out_ms > 0)
            model->path_quiet_ms = time_max(model->path_quiet_ms, session->shown.lease_ms);
    }
}

bool model_all_have_heard(struct model *model)
{
    FOR_SESSIONS(session, model)
    {
        if (!session->ended && session->ride_out_ms > 0 && session->heard_from != model->server)
            return false;
    }
    return true;
}

bool model_is_quiet(const struct model *model)
{
    return model->quiet_ms > 0 || model->path_quiet_ms > 0;
}
