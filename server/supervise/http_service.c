#include "supervise/http_service.h"

#include <stdlib.h>

#include "base/check.h"
#include "base/clock.h"
#include "base/limits.h"
#include "base/text.h"
#include "election/service.h"
#include "supervise/instance_registry.h"
#include "supervise/timer.h"

/* A waiting call is answered within a quarter of a lease: an eighth to be due, and one tick. */
#define TICKS_PER_LEASE 8

static void on_timer(uv_timer_t *timer);

/* Gives the worker time until `until_ms`, and returns its `valid_ms`.
 *
 * The client counts from when it sent the request, which is before `asked_ms`. Its clock may run
 * 5% slow, so the guard is held a sixteenth longer, and that too must end by the kill deadline. */
static int64_t promise(struct http_service *service, int64_t until_ms)
{
    struct http_services *all = service->all;
    int64_t asked_ms = service->worker->asked_ms;
    int64_t left_ms = group_kill_at_ms(service->group) - asked_ms;
    int64_t valid_ms = time_max(time_min(until_ms - asked_ms, left_ms - left_ms / 16), 0);
    service->promised_ms = time_max(service->promised_ms, asked_ms + valid_ms + valid_ms / 16);
    all->promised_ms = time_max(all->promised_ms, service->promised_ms);
    warden_promise(all->warden, all->promised_ms);
    timer_fire_by(&all->timer, on_timer, service->promised_ms);
    return valid_ms;
}

static void release_worker(struct http_service *service)
{
    struct http_services *all = service->all;
    service->worker = NULL;
    service->promised_ms = 0;
    if (--all->worker_count == 0) {
        all->promised_ms = 0;
        warden_promise(all->warden, 0);
    }
}

/* Nothing of the service runs any more. Unless it was told to stop, that is a failure, and it never
 * runs in this epoch again: a late copy of the request that ended it could not be told from a new
 * one. */
static void report_stopped(struct http_service *service, const char *detail)
{
    if (service->worker)
        release_worker(service);
    if (service->stop_by_ms != TIME_NEVER) {
        service->epoch = 0;
        service_closed(service->handle);
    } else if (group_leads(service->group, clock_now_ms())) {
        service->epoch = 0;
        service_failed(service->handle, detail);
    } /* Otherwise `stop` is about to come, and the history gets the true reason. */
}

static bool may_run(const struct service_instance *instance, int64_t now_ms)
{
    const struct http_service *service = instance->service;
    if (service->epoch == 0 || service->stop_by_ms != TIME_NEVER ||
        !group_leads(service->group, now_ms))
        return false;
    /* What still runs from another epoch must stop first. */
    if (instance->running)
        return service->worker == instance && instance->epoch == service->epoch;
    return service->worker == NULL || service->worker == instance;
}

static void answer(struct service_instance *instance, int64_t now_ms)
{
    struct http_service *service = instance->service;
    struct instance_answer answer = {.run = may_run(instance, now_ms)};
    if (answer.run) {
        if (!service->worker)
            service->all->worker_count++;
        service->worker = instance;
        answer.epoch = service->epoch;
        answer.valid_ms = promise(service, group_stop_at_ms(service->group));
    } else if (service->worker == instance && instance->running &&
               instance->epoch == service->epoch) {
        answer.epoch = service->epoch;
        answer.valid_ms = promise(service, service->stop_by_ms);
    }
    struct instance_call *call = instance->call;
    http_services_cancel(call);
    call->on_answer(call->user, &answer);
}

/* Answers the calls that have news, and those made by `asked_by_ms`. */
static void answer_waiting(struct http_service *service, int64_t asked_by_ms)
{
    int64_t now_ms = clock_now_ms();
    struct service_instance *instance = NULL;
    TAILQ_FOREACH (instance, &service->instances, link)
        if (instance->call &&
            (instance->asked_ms <= asked_by_ms || may_run(instance, now_ms) != instance->running))
            answer(instance, now_ms);
}

static void start(void *user, int64_t epoch)
{
    struct http_service *service = user;
    service->epoch = epoch;
    service->stop_by_ms = TIME_NEVER;
    answer_waiting(service, TIME_LONG_AGO);
}

static void stop(void *user)
{
    struct http_service *service = user;
    service->stop_by_ms = clock_now_ms() + service->stop_timeout_ms;
    if (service->worker)
        answer_waiting(service, TIME_LONG_AGO);
    else
        report_stopped(service, NULL);
}

static const struct service_ops service_ops = {
    .kind = "http", .start = start, .stop = stop, .removed = instance_registry_free_service};

static void expire(struct http_service *service, int64_t now_ms)
{
    if (service->worker && now_ms >= service->promised_ms)
        report_stopped(service, "its client stopped calling");
    for (struct service_instance *each = TAILQ_FIRST(&service->instances), *next = NULL; each;
         each = next) {
        next = TAILQ_NEXT(each, link);
        if (!each->call && each != service->worker &&
            now_ms - each->asked_ms > service->all->lease_ms)
            instance_registry_remove(each);
    }
}

static void on_timer(uv_timer_t *timer)
{
    struct http_services *all = timer->data;
    int64_t now_ms = clock_now_ms();
    int64_t tick_ms = all->lease_ms / TICKS_PER_LEASE;
    int64_t wake_at_ms = now_ms + tick_ms;
    struct http_service *service = NULL;
    TAILQ_FOREACH (service, &all->services, link) {
        expire(service, now_ms);
        answer_waiting(service, now_ms - tick_ms);
        if (service->worker)
            wake_at_ms = time_min(wake_at_ms, service->promised_ms);
    }
    if (!TAILQ_EMPTY(&all->services))
        timer_fire_by(&all->timer, on_timer, wake_at_ms);
}

static void on_event(void *user, const struct event *event)
{
    struct http_services *all = user;
    if (event->kind != EVENT_RENEWED)
        return;
    struct http_service *service = NULL;
    TAILQ_FOREACH (service, &all->services, link)
        answer_waiting(service, TIME_NEVER);
}

static bool check_names(const char *name, const char *instance, struct error *error)
{
    if (instance[0] == '\0')
        return error_set(error, ERROR_INVALID, "instance is empty");
    return text_check_name("service name", name, error) &&
           text_check_label("instance", instance, LIMIT_NAME_BYTES, error);
}

bool http_services_put(struct http_services *all, const struct instance_request *request,
                       struct instance_call *call, struct error *error)
{
    if (!check_names(request->name, request->instance, error))
        return false;
    struct service_instance *instance = instance_registry_add(all, request, &service_ops, error);
    if (!instance)
        return false;
    struct http_service *service = instance->service;
    int64_t now_ms = clock_now_ms();
    if (instance->call)
        answer(instance, now_ms);

    service->stop_timeout_ms = request->stop_timeout_ms;
    instance->running = request->running;
    instance->epoch = request->epoch;
    instance->pid = request->pid;
    instance->asked_ms = now_ms;
    bool ends_work =
        service->worker == instance && !request->running && request->epoch == service->epoch;
    if (ends_work)
        report_stopped(service, "its client stopped by itself");

    timer_fire_by(&all->timer, on_timer, now_ms + all->lease_ms / TICKS_PER_LEASE);
    instance->call = call;
    call->waiting = instance;
    /* A node that is shutting down waited only for this call, and will see no next beat. */
    if (ends_work || may_run(instance, now_ms) != instance->running)
        answer(instance, now_ms);
    return true;
}

void http_services_cancel(struct instance_call *call)
{
    if (call->waiting)
        call->waiting->call = NULL;
    call->waiting = NULL;
}

static void remove_instance(struct service_instance *leaving)
{
    struct http_service *service = leaving->service;
    if (service->worker == leaving && service->stop_by_ms != TIME_NEVER)
        report_stopped(service, NULL);
    else if (service->worker == leaving)
        release_worker(service);

    struct instance_call *call = leaving->call;
    instance_registry_remove(leaving);
    if (call)
        call->on_answer(call->user, &(struct instance_answer){0});
}

void http_services_end_process(struct http_services *all, pid_t pid)
{
    struct http_service *service = NULL;
    TAILQ_FOREACH (service, &all->services, link) {
        if (service->worker && service->worker->pid == pid)
            report_stopped(service, "its process died");
        for (struct service_instance *each = TAILQ_FIRST(&service->instances), *next = NULL; each;
             each = next) {
            next = TAILQ_NEXT(each, link);
            if (each->pid == pid)
                remove_instance(each);
        }
    }
}

bool http_services_delete(struct http_services *all, struct group *group, const char *name,
                          const char *instance, struct error *error)
{
    if (!check_names(name, instance, error))
        return false;
    struct service_instance *leaving = instance_registry_find(all, group, name, instance);
    if (!leaving)
        return true;
    struct http_service *service = leaving->service;
    remove_instance(leaving);
    answer_waiting(service, TIME_LONG_AGO);
    return true;
}

struct http_services *http_services_new(struct runtime *runtime, struct warden *warden)
{
    struct http_services *all = check_alloc(malloc(sizeof *all));
    *all = (struct http_services){
        .runtime = runtime,
        .warden = warden,
        .lease_ms = elector_lease_ms(runtime_elector(runtime)),
        .listener = {.on_event = on_event, .user = all},
    };
    TAILQ_INIT(&all->services);
    CHECK(uv_timer_init(runtime_loop(runtime), &all->timer) == 0);
    all->timer.data = all;
    elector_listen(runtime_elector(runtime), &all->listener);
    return all;
}

static void on_closed(uv_handle_t *handle)
{
    free(handle->data);
}

void http_services_free(struct http_services *all)
{
    if (!all)
        return;
    instance_registry_free(all);
    elector_unlisten(runtime_elector(all->runtime), &all->listener);
    uv_close((uv_handle_t *)&all->timer, on_closed);
}
