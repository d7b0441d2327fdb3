#include "app/partitions.h"

#include <stdlib.h>

#include "app/task.h"
#include "base/check.h"
#include "base/clock.h"
#include "election/fitness.h"
#include "log/log.h"

#define RETRY_MS 250

struct partitions {
    struct app *app;
    const char *name;
    struct listener listener;
    uv_timer_t timer;
    struct task *task;     /* the request that is under way, or NULL */
    int64_t asked_session; /* for which it was made */
    int64_t logged_count;  /* the other count that the log has named; -1 for an error; or 0 */
    size_t count;
    size_t added;
    struct group *groups[];
};

static void ask(uv_timer_t *timer);

static void log_wait(struct partitions *partitions, const cJSON *reply, const struct error *error)
{
    int64_t other_count = error ? -1 : json_integer(reply, "other_count");
    struct log_field group = LOG_TEXT("group", partitions->name);
    if (other_count == partitions->logged_count)
        return;
    partitions->logged_count = other_count;
    if (error)
        log_warn("cannot compare the number of partitions", group, LOG_TEXT("error", error->text));
    else if (other_count != 0)
        log_warn("waiting until the nodes with another number of partitions have stopped", group,
                 LOG_NUMBER("partitions", partitions->count),
                 LOG_TEXT("other_id", json_text(reply, "other_id", NULL)),
                 LOG_NUMBER("other_partitions", other_count));
    else
        log_info("no node has another number of partitions", group);
}

static void on_answer(void *user, cJSON *reply, const struct error *error)
{
    struct partitions *partitions = user;
    partitions->task = NULL;
    log_wait(partitions, reply, error);
    bool admitted = json_is_true(reply, "admitted") &&
                    partitions->asked_session == elector_session(partitions->app->elector);
    for (size_t i = 0; admitted && i < partitions->added; i++)
        group_admit(partitions->groups[i]);
    if (!admitted)
        CHECK(uv_timer_start(&partitions->timer, ask, RETRY_MS, 0) == 0);
    cJSON_Delete(reply);
}

static void ask(uv_timer_t *timer)
{
    struct partitions *partitions = timer->data;
    partitions->asked_session = elector_session(partitions->app->elector);
    struct operation call = {.function = "admit_partitions",
                             .request = json_object(),
                             .waiting = true,
                             .until_ms = TIME_NEVER};
    json_add_text(call.request, "name", partitions->name);
    json_add_integer(call.request, "count", (int64_t)partitions->count);
    json_add_integer(call.request, "session", partitions->asked_session);
    partitions->task = task_start(partitions->app, call, on_answer, partitions);
}

static void on_event(void *user, const struct event *event)
{
    struct partitions *partitions = user;
    if (event->kind != EVENT_SESSION_OPENED && event->kind != EVENT_NEW_SERVER)
        return;
    task_cancel(partitions->task);
    partitions->task = NULL;
    CHECK(uv_timer_start(&partitions->timer, ask, 0, 0) == 0);
}

struct partitions *partitions_new(struct app *app, const char *name, size_t count)
{
    struct partitions *partitions =
        check_alloc(malloc(sizeof *partitions + count * sizeof(struct group *)));
    *partitions = (struct partitions){.app = app,
                                      .name = name,
                                      .listener = {.on_event = on_event, .user = partitions},
                                      .timer.data = partitions,
                                      .count = count};
    CHECK(uv_timer_init(runtime_loop(app->runtime), &partitions->timer) == 0);
    elector_listen(app->elector, &partitions->listener);
    return partitions;
}

void partitions_add(struct partitions *partitions, struct group *group)
{
    CHECK(partitions->added < partitions->count);
    partitions->groups[partitions->added++] = group;
    group_require_admission(group);
}

static void on_closed(uv_handle_t *timer)
{
    free(timer->data);
}

void partitions_free(struct partitions *partitions)
{
    if (!partitions)
        return;
    task_cancel(partitions->task);
    elector_unlisten(partitions->app->elector, &partitions->listener);
    uv_close((uv_handle_t *)&partitions->timer, on_closed);
}
