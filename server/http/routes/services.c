/* The transport of supervise/http_service.h. */
#include "app/hosted_group.h"
#include "http/async_request.h"
#include "http/reply.h"
#include "http/routes/handlers.h"
#include "json/json.h"

struct service_call {
    struct instance_call call;
    struct instance_answer answer;
    bool answered;
};

/* Replying frees the call, which must not happen inside this callback. */
static void on_answer(void *user, const struct instance_answer *answer)
{
    struct request *request = user;
    struct service_call *waiting = request->state;
    waiting->answer = *answer;
    waiting->answered = true;
    async_schedule(request);
}

static void run(struct request *request)
{
    const struct service_call *waiting = request->state;
    if (!waiting->answered) {
        reply_problem(request, MHD_HTTP_SERVICE_UNAVAILABLE, "this node is shutting down");
        return;
    }
    cJSON *json = json_object();
    json_add(json, "run", cJSON_CreateBool(waiting->answer.run));
    json_add_epoch(json, "epoch", waiting->answer.epoch);
    json_add_integer(json, "valid_ms", waiting->answer.valid_ms);
    reply_json(request, MHD_HTTP_OK, json);
}

static void release(struct request *request)
{
    struct service_call *waiting = request->state;
    http_services_cancel(&waiting->call);
}

/* Not a stream: a running service must be able to renew while consumers are at their limit. */
static const struct async_ops service_ops = {.run = run, .release = release};

static bool read_pid(const cJSON *body, pid_t *pid, struct error *error)
{
    const cJSON *value = json_member(body, "pid");
    int64_t number = json_integer(body, "pid");
    if (value && (number < 1 || number > INT32_MAX || (double)number != value->valuedouble))
        return error_set(error, ERROR_INVALID, "pid must be a process id or null");
    *pid = (pid_t)number;
    return true;
}

static bool read_call(const struct request *request, struct instance_request *call,
                      struct error *error)
{
    static const char *const fields[] = {"instance", "running", "epoch", "pid", NULL};
    if (!request_check_fields(request, fields, error) ||
        !request_name_field(request, "instance", &call->instance, error) ||
        !request_epoch_field(request, "epoch", &call->epoch, error) ||
        !read_pid(request->json, &call->pid, error))
        return false;
    if (!call->instance)
        return error_set(error, ERROR_INVALID,
                         "instance is missing: send a text that is unique to this process");
    const cJSON *running = cJSON_GetObjectItemCaseSensitive(request->json, "running");
    if (!cJSON_IsBool(running))
        return error_set(error, ERROR_INVALID, "running must be true or false");
    call->running = cJSON_IsTrue(running);
    return true;
}

void handle_service_call(struct request *request)
{
    struct instance_request call = {.name = request->name};
    struct error error;
    if (!read_call(request, &call, &error)) {
        reply_error(request, &error);
        return;
    }
    struct service_call *waiting = async_begin(request, &service_ops, sizeof *waiting);
    waiting->call = (struct instance_call){.on_answer = on_answer, .user = request};
    if (hosted_put_instance(request->http->app, request->group, call, &waiting->call, &error))
        connection_pause(request->connection);
    else
        reply_error(request, &error);
}

void handle_service_delete(struct request *request)
{
    const char *instance = "";
    struct error error;
    if (request_text(request, "instance", &instance, &error) &&
        (*instance || error_set(&error, ERROR_INVALID, "?instance= must name the one to remove")) &&
        hosted_delete_instance(request->http->app, request->group, request->name, instance, &error))
        reply_no_content(request);
    else
        reply_error(request, &error);
}
