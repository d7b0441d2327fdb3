#include "supervise/remote.h"

#include <stdlib.h>

#include "base/check.h"
#include "base/clock.h"
#include "base/limits.h"
#include "base/text.h"
#include "election/service.h"
#include "supervise/roster.h"
#include "supervise/timer.h"

/* A waiting call is answered within a quarter of a lease: an eighth to be due, and one tick. */
#define TICKS_PER_LEASE 8

static void on_timer(uv_timer_t *timer);

/* Gives the worker time until `until_ms`, and returns its `valid_ms`.
 *
 * The client counts from when it sent the request, which is before `asked_ms`. Its clock may run
 * 5% slow, so the guard is held a sixteenth longer, and that too must end by the kill deadline. */
static int64_t promise(struct remote_service *service, int64_t until_ms)
{
    struct remotes *remotes = service->remotes;
    int64_t asked_ms = service->worker->asked_ms;
    int64_t room_ms = group_kill_at_ms(service->group) - asked_ms;
    int64_t valid_ms = time_max(time_min(until_ms - asked_ms, room_ms - room_ms / 16), 0);
    service->promised_ms = time_max(service->promised_ms, asked_ms + valid_ms + valid_ms / 16);
    remotes->promised_ms = time_max(remotes->promised_ms, service->promised_ms);
    warden_promise(remotes->warden, remotes->promised_ms);
    timer_fire_by(&remotes->timer, on_timer, service->promised_ms);
    return valid_ms;
}

static void release_worker(struct remote_service *service)
{
    struct remotes *remotes = service->remotes;
    service->worker = NULL;
    service->promised_ms = 0;
    if (--remotes->worker_count == 0) {
        remotes->promised_ms = 0;
        warden_promise(remotes->warden, 0);
    }
}

/* Nothing of the service runs any more. Unless it was told to stop, that is a failure, and it never
 * runs in this epoch again: a late copy of the request that ended it could not be told from a new
 * one. */
static void let_go(struct remote_service *service, const char *detail)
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

static bool may_run(const struct remote_instance *instance, int64_t now_ms)
{
    const struct remote_service *service = instance->service;
    if (service->epoch == 0 || service->stop_by_ms != TIME_NEVER ||
        !group_leads(service->group, now_ms))
        return false;
    /* What still runs from another epoch must stop first. */
    if (instance->running)
        return service->worker == instance && instance->epoch == service->epoch;
    return service->worker == NULL || service->worker == instance;
}

static void answer(struct remote_instance *instance, int64_t now_ms)
{
    struct remote_service *service = instance->service;
    struct remote_answer answer = {.run = may_run(instance, now_ms)};
    if (answer.run) {
        if (!service->worker)
            service->remotes->worker_count++;
        service->worker = instance;
        answer.epoch = service->epoch;
        answer.valid_ms = promise(service, group_stop_at_ms(service->group));
    } else if (service->worker == instance && instance->running &&
               instance->epoch == service->epoch) {
        answer.epoch = service->epoch;
        answer.valid_ms = promise(service, service->stop_by_ms);
    }
    struct remote_call *call = instance->call;
    remotes_cancel(call);
    call->on_answer(call->user, &answer);
}

/* Answers the calls that have news, and those made by `asked_by_ms`. */
static void answer_waiting(struct remote_service *service, int64_t asked_by_ms)
{
    int64_t now_ms = clock_now_ms();
    struct remote_instance *instance = NULL;
    TAILQ_FOREACH (instance, &service->instances, link)
        if (instance->call &&
            (instance->asked_ms <= asked_by_ms || may_run(instance, now_ms) != instance->running))
            answer(instance, now_ms);
}

static void start(void *user, int64_t epoch)
{
    struct remote_service *service = user;
    service->epoch = epoch;
    service->stop_by_ms = TIME_NEVER;
    answer_waiting(service, TIME_LONG_AGO);
}

static void stop(void *user)
{
    struct remote_service *service = user;
    service->stop_by_ms = clock_now_ms() + service->stop_timeout_ms;
    if (service->worker)
        answer_waiting(service, TIME_LONG_AGO);
    else
        let_go(service, NULL);
}

static const struct service_ops remote_ops = {
    .kind = "http", .start = start, .stop = stop, .removed = roster_free_service};

static void expire(struct remote_service *service, int64_t now_ms)
{
    if (service->worker && now_ms >= service->promised_ms)
        let_go(service, "its client stopped calling");
    for (struct remote_instance *each = TAILQ_FIRST(&service->instances), *next = NULL; each;
         each = next) {
        next = TAILQ_NEXT(each, link);
        if (!each->call && each != service->worker &&
            now_ms - each->asked_ms > service->remotes->lease_ms)
            roster_forget(each);
    }
}

static void on_timer(uv_timer_t *timer)
{
    struct remotes *remotes = timer->data;
    int64_t now_ms = clock_now_ms();
    int64_t tick_ms = remotes->lease_ms / TICKS_PER_LEASE;
    int64_t wake_at_ms = now_ms + tick_ms;
    struct remote_service *service = NULL;
    TAILQ_FOREACH (service, &remotes->services, link) {
        expire(service, now_ms);
        answer_waiting(service, now_ms - tick_ms);
        if (service->worker)
            wake_at_ms = time_min(wake_at_ms, service->promised_ms);
    }
    if (!TAILQ_EMPTY(&remotes->services))
        timer_fire_by(&remotes->timer, on_timer, wake_at_ms);
}

static void on_event(void *user, const struct event *event)
{
    struct remotes *remotes = user;
    if (event->kind != EVENT_RENEWED)
        return;
    struct remote_service *service = NULL;
    TAILQ_FOREACH (service, &remotes->services, link)
        answer_waiting(service, TIME_NEVER);
}

static bool check_names(const char *name, const char *instance, struct error *error)
{
    if (instance[0] == '\0')
        return error_set(error, ERROR_INVALID, "instance is empty");
    return text_check_name("service name", name, error) &&
           text_check_label("instance", instance, LIMIT_NAME_BYTES, error);
}

bool remotes_put(struct remotes *remotes, const struct remote_request *request,
                 struct remote_call *call, struct error *error)
{
    if (!check_names(request->name, request->instance, error))
        return false;
    struct remote_instance *instance = roster_enrol(remotes, request, &remote_ops, error);
    if (!instance)
        return false;
    struct remote_service *service = instance->service;
    int64_t now_ms = clock_now_ms();
    if (instance->call)
        answer(instance, now_ms);

    service->stop_timeout_ms = request->stop_timeout_ms;
    instance->running = request->running;
    instance->epoch = request->epoch;
    instance->asked_ms = now_ms;
    bool ends_work =
        service->worker == instance && !request->running && request->epoch == service->epoch;
    if (ends_work)
        let_go(service, "its client stopped by itself");

    timer_fire_by(&remotes->timer, on_timer, now_ms + remotes->lease_ms / TICKS_PER_LEASE);
    instance->call = call;
    call->waiting = instance;
    /* A node that is shutting down waited only for this call, and will see no next beat. */
    if (ends_work || may_run(instance, now_ms) != instance->running)
        answer(instance, now_ms);
    return true;
}

void remotes_cancel(struct remote_call *call)
{
    if (call->waiting)
        call->waiting->call = NULL;
    call->waiting = NULL;
}

bool remotes_delete(struct remotes *remotes, struct group *group, const char *name,
                    const char *instance, struct error *error)
{
    if (!check_names(name, instance, error))
        return false;
    struct remote_instance *leaver = roster_find(remotes, group, name, instance);
    if (!leaver)
        return true;
    struct remote_service *service = leaver->service;
    if (service->worker == leaver && service->stop_by_ms != TIME_NEVER)
        let_go(service, NULL);
    else if (service->worker == leaver)
        release_worker(service);

    struct remote_call *call = leaver->call;
    roster_forget(leaver);
    if (call)
        call->on_answer(call->user, &(struct remote_answer){0});
    answer_waiting(service, TIME_LONG_AGO);
    return true;
}

struct remotes *remotes_new(struct runtime *runtime, struct warden *warden)
{
    struct remotes *remotes = check_alloc(malloc(sizeof *remotes));
    *remotes = (struct remotes){
        .runtime = runtime,
        .warden = warden,
        .lease_ms = elector_lease_ms(runtime_elector(runtime)),
        .listener = {.on_event = on_event, .user = remotes},
    };
    TAILQ_INIT(&remotes->services);
    CHECK(uv_timer_init(runtime_loop(runtime), &remotes->timer) == 0);
    remotes->timer.data = remotes;
    elector_listen(runtime_elector(runtime), &remotes->listener);
    return remotes;
}

static void on_closed(uv_handle_t *handle)
{
    free(handle->data);
}

void remotes_free(struct remotes *remotes)
{
    if (!remotes)
        return;
    roster_free(remotes);
    elector_unlisten(runtime_elector(remotes->runtime), &remotes->listener);
    uv_close((uv_handle_t *)&remotes->timer, on_closed);
}
