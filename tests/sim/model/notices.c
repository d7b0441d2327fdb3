/* sql/functions/notices.sql. */
#include "base/check.h"
#include "model/internal.h"

#define NAMED_FOR_WORK 3

/* The list stays sorted. */
void model_concern(struct notice *notice, int64_t session)
{
    for (size_t i = 0; i < notice->concerned_count; i++)
        if (notice->concerned[i] == session)
            return;
    if (session == 0)
        return;
    size_t at = notice->concerned_count++;
    for (; at > 0 && notice->concerned[at - 1] > session; at--)
        notice->concerned[at] = notice->concerned[at - 1];
    notice->concerned[at] = session;
}

void model_announce_change(const struct transaction *transaction, const struct notice *notice)
{
    struct notices *notices = &transaction->answer->notices;
    CHECK(notices->count < COUNT_OF(notices->list));
    struct notice *sent = &notices->list[notices->count++];
    *sent = *notice;
    FOR_SESSIONS(session, transaction->model)
    sent->node_count += !session->ended;
    if (sent->node_count <= transaction->model->few_nodes)
        *sent = (struct notice){.version = notice->version};
}

static int64_t renewed_ms(const struct model_session *session)
{
    return session->expires_ms - session->shown.lease_ms;
}

void model_announce_work(const struct transaction *transaction)
{
    struct model *model = transaction->model;
    struct notice notice = {0};
    bool named[MODEL_SESSIONS] = {0};
    while (notice.concerned_count < NAMED_FOR_WORK) {
        const struct model_session *newest = NULL;
        FOR_SESSIONS(session, model)
        {
            if (!session->ended && !named[session - model->sessions] &&
                (!newest || renewed_ms(session) > renewed_ms(newest)))
                newest = session;
        }
        if (!newest)
            break;
        named[newest - model->sessions] = true;
        notice.concerned[notice.concerned_count++] = newest->shown.id;
    }
    model_announce_change(transaction, &notice);
}
