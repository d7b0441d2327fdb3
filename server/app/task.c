#include "app/task.h"

#include <stdlib.h>

#include "base/check.h"
#include "base/clock.h"

#define POLL_MS 250

struct task {
    struct app *app;
    struct operation operation;
    task_done *done; /* NULL once it has ended or was cancelled */
    void *user;
    struct listener listener;
    uv_timer_t timer;
    bool calling;        /* a call cannot be withdrawn, so the task outlives it */
    bool changed;        /* since the last call was sent */
    struct error unsent; /* why the call could not be sent, until the timer reports it */
};

static void on_timer(uv_timer_t *timer);

static void set_timer(struct task *task, int64_t after_ms)
{
    CHECK(uv_timer_start(&task->timer, on_timer, (uint64_t)time_max(after_ms, 0), 0) == 0);
}

static void on_closed(uv_handle_t *timer)
{
    free(timer->data);
}

void task_cancel(struct task *task)
{
    if (!task)
        return;
    task->done = NULL;
    task->operation.waiting = false; /* an event may be on its way to the listener */
    if (task->listener.group)
        elector_unlisten(task->app->elector, &task->listener);
    operation_free(&task->operation);
    uv_timer_stop(&task->timer);
    if (!task->calling)
        uv_close((uv_handle_t *)&task->timer, on_closed);
}

static struct group *group_of(const struct task *task)
{
    const char *name = json_text(task->operation.request, "group", NULL);
    return name ? elector_find(task->app->elector, name) : NULL;
}

static void take_step(struct task *task, cJSON *reply, struct error error)
{
    const struct group *group = group_of(task);
    task->operation.newest_epoch = group ? group_status(group, clock_now_ms()).leader_epoch : 0;
    enum operation_step step = operation_step(&task->operation, reply, &error);
    if (step != OPERATION_DONE) {
        cJSON_Delete(reply);
        reply = NULL;
    }
    if (step == OPERATION_NEXT || step == OPERATION_WAIT) {
        int64_t wait_ms = time_min(task->operation.until_ms - clock_now_ms(), POLL_MS);
        if (task->operation.pause_ms)
            wait_ms = time_min(wait_ms, task->operation.pause_ms);
        set_timer(task, step == OPERATION_NEXT || task->changed ? 0 : wait_ms);
        return;
    }
    task_done *done = task->done;
    task_cancel(task); /* its memory lasts until the timer has closed */
    done(task->user, reply, reply ? NULL : &error);
}

static void on_reply(void *user, const char *text, const struct error *error)
{
    struct task *task = user;
    task->calling = false;
    if (!task->done)
        uv_close((uv_handle_t *)&task->timer, on_closed);
    else if (error)
        take_step(task, NULL, *error);
    else
        take_step(task, cJSON_Parse(text), (struct error){ERROR_SYSTEM, "the reply is not JSON"});
}

static void send_call(struct task *task)
{
    cJSON *request = check_alloc(cJSON_Duplicate(task->operation.request, true));
    task->changed = false;
    task->calling = node_query(runtime_node(task->app->runtime), task->operation.function, request,
                               on_reply, task, &task->unsent);
    if (!task->calling)
        set_timer(task, 0);
}

static void on_timer(uv_timer_t *timer)
{
    struct task *task = timer->data;
    struct error unsent = task->unsent;
    task->unsent.kind = ERROR_NONE;
    if (unsent.kind != ERROR_NONE)
        take_step(task, NULL, unsent);
    else
        send_call(task);
}

static void on_event(void *user, const struct event *event)
{
    struct task *task = user;
    if (!task->operation.waiting || event->kind != EVENT_STATUS)
        return;
    task->changed = true;
    if (!task->calling)
        set_timer(task, 0);
}

struct task *task_start(struct app *app, struct operation operation, task_done *done, void *user)
{
    struct task *task = check_alloc(malloc(sizeof *task));
    *task = (struct task){.app = app,
                          .operation = operation,
                          .done = done,
                          .user = user,
                          .listener = {.on_event = on_event, .user = task},
                          .timer.data = task};
    CHECK(uv_timer_init(runtime_loop(app->runtime), &task->timer) == 0);
    task->listener.group = group_of(task);
    if (task->listener.group)
        elector_listen(app->elector, &task->listener);
    send_call(task);
    return task;
}
