#include "http/query.h"

#include "app/task.h"
#include "http/async_request.h"
#include "http/reply.h"

struct query {
    struct task *task; /* NULL once it has ended */
    query_done *done;
};

static void on_closing(struct request *request)
{
    reply_problem(request, MHD_HTTP_SERVICE_UNAVAILABLE,
                  "this node is shutting down; what it has asked of the database goes on");
}

static void release(struct request *request)
{
    const struct query *query = request->state;
    task_cancel(query->task);
}

static const struct async_ops query_ops = {.run = on_closing, .release = release};

static void on_done(void *user, cJSON *result, const struct error *error)
{
    struct request *request = user;
    struct query *query = request->state;
    query_done *done = query->done;
    query->task = NULL;
    async_end(request);
    done(request, result, error);
}

void query_start(struct request *request, struct operation operation, query_done *done)
{
    struct query *query = async_begin(request, &query_ops, sizeof *query);
    *query = (struct query){task_start(request->http->app, operation, on_done, request), done};
    connection_pause(request->connection);
}

void query_pass_on(struct request *request, cJSON *reply, const struct error *error)
{
    if (error)
        reply_error(request, error);
    else
        reply_json(request, MHD_HTTP_OK, reply);
}
