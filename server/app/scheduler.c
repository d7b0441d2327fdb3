#include "app/scheduler.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "app/task.h"
#include "base/check.h"
#include "base/clock.h"
#include "base/limits.h"
#include "base/text.h"
#include "log/log.h"

/* A wait is measured on this node's clock, so it is cut short in case the server's has stepped. */
#define LONGEST_WAIT_MS 60000
#define RETRY_MS 1000

struct scheduler {
    struct scheduler_config config;
    struct app *app;
    struct child *child;
    struct task *task; /* the call that is under way, or NULL */
    uv_timer_t timer;
    int64_t epoch;
    struct listener listener;
    struct task *repeat; /* the call of repeat_success() that is under way, or NULL */

    int64_t run_s; /* the time that is being run */
    bool run_is_done;
    struct scheduler_stats stats; /* every call repeats its `done_s`, in case that was lost */
    int64_t failed_s;             /* this node's last failure, which it leaves to others */
    char expression[LIMIT_SCHEDULE_BYTES + 128]; /* with its zone */
    LIST_ENTRY(scheduler) link;
};

static void check(struct scheduler *scheduler, int64_t next_s);

/* RFC 3339, without a fraction. */
static const char *format_time(int64_t time_s, char text[static TIME_TEXT_SIZE])
{
    clock_format(time_s * 1000, text);
    memcpy(strchr(text, '.'), "Z", sizeof "Z");
    return text;
}

/* With this call alone, a node says what it has done and changes nothing else. */
static struct operation new_success_call(const struct scheduler *scheduler, int64_t until_ms)
{
    struct operation call = {.function = "update_schedule",
                             .request = json_object(),
                             .waiting = true,
                             .until_ms = until_ms};
    json_add_text(call.request, "group", scheduler->config.group);
    json_add_text(call.request, "id", elector_id(scheduler->app->elector));
    json_add_text(call.request, "expression", scheduler->expression);
    json_add_integer(call.request, "done_s", scheduler->stats.done_s);
    return call;
}

static struct operation new_call(const struct scheduler *scheduler, int64_t until_ms)
{
    struct operation call = new_success_call(scheduler, until_ms);
    json_add_integer(call.request, "epoch", scheduler->epoch);
    return call;
}

static void on_repeated(void *user, cJSON *reply, const struct error *error)
{
    struct scheduler *scheduler = user;
    (void)error; /* The call outlasts an outage, and a group that is gone is owed nothing. */
    scheduler->repeat = NULL;
    cJSON_Delete(reply);
}

/* An outage may have outlasted the record of a success, and a new server may have lost it.
 * Vacancies wait after either, so this usually arrives before another node can run that time again.
 */
static void repeat_success(void *user, const struct event *event)
{
    struct scheduler *scheduler = user;
    if ((event->kind != EVENT_SESSION_OPENED && event->kind != EVENT_NEW_SERVER) ||
        scheduler->stats.done_s == 0)
        return;
    task_cancel(scheduler->repeat);
    scheduler->repeat =
        task_start(scheduler->app, new_success_call(scheduler, TIME_NEVER), on_repeated, scheduler);
}

static void on_timer(uv_timer_t *timer)
{
    check(timer->data, 0);
}

static void check_after(struct scheduler *scheduler, int64_t wait_ms)
{
    uv_update_time(scheduler->timer.loop);
    CHECK(uv_timer_start(&scheduler->timer, on_timer, (uint64_t)time_min(wait_ms, LONGEST_WAIT_MS),
                         0) == 0);
}

/* False, with a later check arranged, unless the reply says that this node leads. */
static bool may_go_on(struct scheduler *scheduler, const cJSON *reply, const struct error *error)
{
    scheduler->task = NULL;
    if (error)
        log_warn("cannot read the schedule", LOG_TEXT("group", scheduler->config.group),
                 LOG_TEXT("error", error->text));
    if (json_member(reply, "replaced"))
        log_warn("the group had another schedule; no time that has passed will run",
                 LOG_TEXT("group", scheduler->config.group),
                 LOG_TEXT("schedule", scheduler->expression),
                 LOG_TEXT("was", json_text(reply, "replaced", NULL)));
    if (!json_is_true(reply, "leads"))
        check_after(scheduler, RETRY_MS);
    return json_is_true(reply, "leads");
}

static void on_begun(void *user, cJSON *reply, const struct error *error)
{
    struct scheduler *scheduler = user;
    bool leads = may_go_on(scheduler, reply, error);
    if (leads && json_integer(reply, "done_s") >= scheduler->run_s) {
        check(scheduler, 0); /* An earlier leader's record has arrived late. */
    } else if (leads) {
        char at[TIME_TEXT_SIZE];
        log_info("scheduled run starts", LOG_TEXT("group", scheduler->config.group),
                 LOG_TEXT("scheduled_at", format_time(scheduler->run_s, at)));
        child_set_variable(scheduler->child, VARIABLE_SCHEDULED_AT, at);
        child_proceed(scheduler->child);
    }
    cJSON_Delete(reply);
}

static void begin(struct scheduler *scheduler, int64_t after_s, int64_t due_s, int64_t next_s)
{
    char first[TIME_TEXT_SIZE];
    char latest[TIME_TEXT_SIZE];
    int64_t first_s = cron_next(scheduler->config.cron, after_s);
    if (first_s < due_s)
        log_warn("scheduled times have passed without a success; only the latest runs",
                 LOG_TEXT("group", scheduler->config.group),
                 LOG_TEXT("first", format_time(first_s, first)),
                 LOG_TEXT("latest", format_time(due_s, latest)));
    scheduler->run_s = due_s;
    struct operation call = new_call(scheduler, TIME_NEVER);
    json_add_integer(call.request, "begin_s", due_s);
    if (next_s != CRON_NEVER)
        json_add_integer(call.request, "next_s", next_s);
    scheduler->task = task_start(scheduler->app, call, on_begun, scheduler);
}

static void on_checked(void *user, cJSON *reply, const struct error *error)
{
    struct scheduler *scheduler = user;
    if (may_go_on(scheduler, reply, error)) {
        const struct cron *cron = scheduler->config.cron;
        int64_t now_ms = json_integer(reply, "now_ms");
        int64_t after_s = time_max(json_integer(reply, "done_s"), scheduler->failed_s);
        int64_t due_s = cron_latest(cron, after_s, now_ms / 1000);
        int64_t next_s = cron_next(cron, time_max(after_s, now_ms / 1000));
        if (due_s != CRON_NEVER)
            begin(scheduler, after_s, due_s, next_s);
        else if (next_s == CRON_NEVER)
            check_after(scheduler, LONGEST_WAIT_MS);
        else if (next_s != json_integer(reply, "next_s"))
            check(scheduler, next_s);
        else
            check_after(scheduler, next_s * 1000 - now_ms);
    }
    cJSON_Delete(reply);
}

/* Asks what is due, and records `next_s` unless that is 0. */
static void check(struct scheduler *scheduler, int64_t next_s)
{
    struct operation call = new_call(scheduler, TIME_NEVER);
    if (next_s != 0)
        json_add_integer(call.request, "next_s", next_s);
    scheduler->task = task_start(scheduler->app, call, on_checked, scheduler);
}

static void on_recorded(void *user, cJSON *reply, const struct error *error)
{
    struct scheduler *scheduler = user;
    char at[TIME_TEXT_SIZE];
    scheduler->task = NULL;
    if (error)
        log_error(scheduler->run_is_done ? "the run succeeded, but may run again: cannot record it"
                                         : "cannot record how the run ended",
                  LOG_TEXT("group", scheduler->config.group),
                  LOG_TEXT("scheduled_at", format_time(scheduler->run_s, at)),
                  LOG_TEXT("error", error->text));
    if (!scheduler->run_is_done)
        child_release(scheduler->child); /* The node yields, so that another tries. */
    else if (child_stand_by(scheduler->child))
        check(scheduler, 0);
    cJSON_Delete(reply);
}

void scheduler_on_elected(struct scheduler *scheduler, struct child *child, int64_t epoch)
{
    scheduler->child = child;
    scheduler->epoch = epoch;
    check(scheduler, 0);
}

static void stop_waiting(struct scheduler *scheduler)
{
    task_cancel(scheduler->task);
    scheduler->task = NULL;
    uv_timer_stop(&scheduler->timer);
}

void scheduler_on_ended(struct scheduler *scheduler, const struct child_outcome *outcome, bool done)
{
    stop_waiting(scheduler);
    if (!outcome->started) {
        child_release(scheduler->child);
        return;
    }
    scheduler->run_is_done = done;
    scheduler->stats.runs++;
    scheduler->stats.failures += !done;
    if (done)
        scheduler->stats.done_s = scheduler->run_s;
    else if (outcome->by_itself)
        scheduler->failed_s = scheduler->run_s;
    /* Only a success is worth holding up the next leader for. */
    struct operation call =
        new_call(scheduler, clock_now_ms() + (done ? scheduler->config.record_timeout_ms : 0));
    json_add_text(call.request, "result",
                  done                 ? "succeeded"
                  : outcome->by_itself ? "failed"
                                       : "interrupted");
    char detail[LIMIT_DETAIL_BYTES];
    (void)snprintf(detail, sizeof detail, "%s", outcome->detail);
    text_make_printable(detail);
    json_add_text(call.request, "detail", detail);
    scheduler->task = task_start(scheduler->app, call, on_recorded, scheduler);
}

/* Spacing makes no other schedule, but a zone does. */
static void describe(struct scheduler *scheduler)
{
    char words[LIMIT_SCHEDULE_BYTES + 1];
    (void)snprintf(words, sizeof words, "%s", scheduler->config.expression);
    char *end = scheduler->expression;
    char *rest = NULL;
    for (char *word = strtok_r(words, " \t\r\n", &rest); word;
         word = strtok_r(NULL, " \t\r\n", &rest))
        end = stpcpy(stpcpy(end, end == scheduler->expression ? "" : " "), word);
    const char *zone = getenv("TZ");
    if (zone && zone[0] != '\0' && scheduler->config.cron->every_s == 0)
        (void)snprintf(end, sizeof scheduler->expression - LIMIT_SCHEDULE_BYTES, " (%.100s)", zone);
    text_make_printable(scheduler->expression);
}

struct scheduler *scheduler_new(struct app *app, const struct scheduler_config *config)
{
    struct scheduler *scheduler = check_alloc(malloc(sizeof *scheduler));
    *scheduler = (struct scheduler){.config = *config,
                                    .app = app,
                                    .timer.data = scheduler,
                                    .listener = {.on_event = repeat_success, .user = scheduler}};
    elector_listen(app->elector, &scheduler->listener);
    describe(scheduler);
    LIST_INSERT_HEAD(&app->schedulers, scheduler, link);
    CHECK(uv_timer_init(runtime_loop(app->runtime), &scheduler->timer) == 0);
    return scheduler;
}

bool scheduler_stats(const struct app *app, const char *group, struct scheduler_stats *stats)
{
    const struct scheduler *each = NULL;
    LIST_FOREACH (each, &app->schedulers, link) {
        if (strcmp(each->config.group, group) == 0) {
            *stats = each->stats;
            return true;
        }
    }
    return false;
}

static void on_closed(uv_handle_t *timer)
{
    free(timer->data);
}

void scheduler_free(struct scheduler *scheduler)
{
    if (!scheduler)
        return;
    stop_waiting(scheduler);
    task_cancel(scheduler->repeat);
    elector_unlisten(scheduler->app->elector, &scheduler->listener);
    LIST_REMOVE(scheduler, link);
    uv_close((uv_handle_t *)&scheduler->timer, on_closed);
}
