/* sql/functions/outage.sql. */
#include <string.h>

#include "model/internal.h"

void model_await_nodes(const struct transaction *transaction, const struct model_session *lost)
{
    struct model *model = transaction->model;
    int64_t wall_ms = transaction->request->wall_ms;
    int64_t lease_ms = lost->shown.lease_ms;
    const char *names[MODEL_NAMES] = {lost->name};
    FOR_SESSIONS(session, model)
    {
        int64_t steady_ms =
            session->resumed_ms != MODEL_NULL ? session->resumed_ms : session->started_ms;
        if (model_is_recent(session, wall_ms) && steady_ms <= lost->expires_ms - lease_ms / 2)
            return;
        if (!session->ended)
            names[model_find_name(names, session->name)] = session->name;
    }
    if (!names[1] || (model->awaited_since_ms >= lost->expires_ms - lease_ms &&
                      model->awaited_since_ms <= wall_ms))
        return;
    memcpy(model->awaited, names, sizeof names);
    model->awaited_since_ms = wall_ms;
    model->awaited_until_ms = wall_ms + lease_ms;
}

static bool is_back(const struct transaction *transaction, const char *name)
{
    FOR_SESSIONS(session, transaction->model)
    {
        if (strcmp(session->name, name) == 0 && session->shown.beat > 0 &&
            model_is_recent(session, transaction->request->wall_ms))
            return true;
    }
    return false;
}

bool model_keep_awaiting(const struct transaction *transaction)
{
    struct model *model = transaction->model;
    int64_t wall_ms = transaction->request->wall_ms;
    for (const char *const *name = model->awaited; *name; name++)
        if (wall_ms >= model->awaited_since_ms && wall_ms < model->awaited_until_ms &&
            !is_back(transaction, *name))
            return true;
    model->awaited[0] = NULL;
    return false;
}
