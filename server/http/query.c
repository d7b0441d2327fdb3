#include "http/query.h"

#include <stdlib.h>
#include <string.h>

#include "base/check.h"
#include "http/async_request.h"
#include "http/reply.h"
#include "runtime/runtime.h"
#include "json/json.h"

/* A query cannot be withdrawn, so this outlives a request whose client leaves. */
struct ticket {
    struct request *request; /* NULL once it has gone */
    query_done *done;
};

struct waiting {
    struct ticket *ticket;
};

static void release(struct request *request)
{
    const struct waiting *waiting = request->state;
    waiting->ticket->request = NULL;
}

static const struct async_ops query_ops = {.release = release};

static bool check_reply(const cJSON *reply, struct error *error)
{
    if (!cJSON_IsObject(reply))
        return error_set(error, ERROR_SYSTEM, "the database's reply is not a JSON object");
    const char *refusal = json_text(reply, "error", NULL);
    if (!refusal)
        return true;
    enum error_kind kind = ERROR_CONFLICT;
    if (strcmp(refusal, "not_found") == 0)
        kind = ERROR_NOT_FOUND;
    else if (strcmp(refusal, "limit") == 0)
        kind = ERROR_LIMIT;
    return error_set(error, kind, "%s", json_text(reply, "detail", refusal));
}

static void on_done(void *user, const char *text, const struct error *error)
{
    struct ticket *ticket = user;
    struct request *request = ticket->request;
    query_done *done = ticket->done;
    if (request)
        async_end(request);
    free(ticket);
    if (!request)
        return;
    struct error refusal;
    cJSON *reply = error ? NULL : cJSON_Parse(text);
    if (!error && !check_reply(reply, &refusal)) {
        cJSON_Delete(reply);
        reply = NULL;
        error = &refusal;
    }
    done(request, reply, error);
}

void query_start(struct request *request, const char *function, cJSON *arguments, query_done *done)
{
    struct ticket *ticket = check_alloc(malloc(sizeof *ticket));
    *ticket = (struct ticket){request, done};
    struct error error;
    if (!node_query(runtime_node(request->http->app->runtime), function, arguments, on_done, ticket,
                    &error)) {
        free(ticket);
        done(request, NULL, &error);
        return;
    }
    struct waiting *waiting = async_begin(request, &query_ops, sizeof *waiting);
    waiting->ticket = ticket;
    connection_pause(request->connection);
}

cJSON *query_for_group(const struct request *request)
{
    cJSON *arguments = json_object();
    json_add_text(arguments, "group", request->group);
    return arguments;
}

void query_pass_on(struct request *request, cJSON *reply, const struct error *error)
{
    if (error)
        reply_error(request, error);
    else
        reply_json(request, MHD_HTTP_OK, reply);
}
