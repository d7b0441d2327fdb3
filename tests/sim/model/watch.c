/* sql/functions/watch.sql. */
#include "model/internal.h"

static void show(const struct transaction *transaction, const struct model_session *session,
                 bool with_progress)
{
    struct answer *answer = transaction->answer;
    struct reply_session *shown = &answer->sessions[answer->reply.session_count++];
    *shown = session->shown;
    shown->lease_ms = model_watched_lease_ms(session, transaction->request->call.session);
    shown->progress.known &= with_progress;
}

static const struct model_session *live_below(struct model *model, int64_t id)
{
    const struct model_session *found = NULL;
    FOR_SESSIONS(session, model)
    {
        if (!session->ended && session->shown.id < id)
            found = session;
    }
    return found;
}

static bool is_asked_for(const struct call *call, int64_t id)
{
    for (size_t i = 0; i < call->watch_count; i++)
        if (call->watch[i] == id)
            return true;
    return false;
}

static void show_neighbours(const struct transaction *transaction)
{
    struct model *model = transaction->model;
    const struct call *call = &transaction->request->call;
    int64_t below = call->below != 0 ? call->below : call->session;
    for (size_t count = 0, on_time = 0; on_time < model->neighbours;) {
        if (count == model->neighbours_shown) {
            transaction->answer->reply.more_below = below;
            return;
        }
        const struct model_session *session = live_below(model, below);
        if (below > call->session && (!session || session->shown.id <= call->session))
            return;
        below = session ? session->shown.id : INT64_MAX;
        if (!session)
            continue;
        count++;
        int64_t left_ms = session->expires_ms - transaction->request->wall_ms;
        int64_t lease_ms = session->shown.lease_ms;
        on_time += left_ms >= lease_ms * 7 / 10 && left_ms <= lease_ms;
        if (!is_asked_for(call, session->shown.id))
            show(transaction, session, false);
    }
}

static void show_asked_for(const struct transaction *transaction, bool quiet)
{
    struct answer *answer = transaction->answer;
    const struct call *call = &transaction->request->call;
    for (size_t i = 0; i <= call->watch_count; i++) {
        int64_t id = i == 0 ? call->session : call->watch[i - 1];
        const struct model_session *session = model_find_live(transaction->model, id);
        if (session)
            show(transaction, session, id != call->session);
        else if (!quiet || id != MODEL_QUIET_SESSION)
            answer->gone[answer->reply.gone_count++] = id;
    }
    size_t ended = 0;
    FOR_SESSIONS(session, transaction->model)
    {
        if (session->ended && ended++ < MODEL_ENDED_SHOWN)
            answer->gone[answer->reply.gone_count++] = session->shown.id;
    }
}

void model_show_sessions(const struct transaction *transaction)
{
    struct model *model = transaction->model;
    struct answer *answer = transaction->answer;
    bool quiet = model->path_quiet_ms > 0 && model_all_have_heard(model);
    if (transaction->request->released) {
        FOR_SESSIONS(session, model)
        {
            if (!session->ended)
                show(transaction, session, true);
        }
    } else {
        show_asked_for(transaction, quiet);
        show_neighbours(transaction);
    }
    if (quiet)
        answer->sessions[answer->reply.session_count++] =
            (struct reply_session){.id = MODEL_QUIET_SESSION, .lease_ms = model->path_quiet_ms};
}
