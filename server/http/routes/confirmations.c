/* This node as another's witness. */
#include "app/witness_calls.h"
#include "base/clock.h"
#include "http/reply.h"
#include "http/routes/handlers.h"

static bool read_session(const struct request *request, const char *name, int64_t *session,
                         struct error *error)
{
    const struct setting row = {.name = name, .kind = SETTING_INTEGER, .min = 1};
    return request_value(request, &row, session, error) &&
           (*session != 0 || error_set(error, ERROR_INVALID, "%s is needed: a session", name));
}

void handle_confirmation(struct request *request)
{
    struct ask ask = {0};
    struct error error;
    if (!read_session(request, "asker", &ask.asker, &error) ||
        !read_session(request, "witness", &ask.witness, &error)) {
        reply_error(request, &error);
        return;
    }
    enum verdict verdict = elector_on_ask(request->http->app->elector, &ask, clock_now_ms());
    /* The asker keeps this connection, so that it needs no new one in an outage. */
    if (verdict == VERDICT_CONFIRMED || verdict == VERDICT_HAS_DATABASE)
        connection_admit(request->connection);
    /* A node that was frozen or cut off finds many requests whose askers have given up. */
    connection_look_for_close(request->connection);
    reply_json(request, MHD_HTTP_OK, witness_reply(&ask, verdict));
}
