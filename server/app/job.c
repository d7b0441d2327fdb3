#include "app/job.h"

#include <stdlib.h>
#include <sysexits.h>

#include "app/hosted_group.h"
#include "app/task.h"
#include "base/check.h"
#include "base/clock.h"
#include "log/log.h"
#include "supervise/relay.h"

struct job {
    struct job_config config;
    struct app *app;
    struct group *group;
    struct child *child;
    struct child *children[2];

    struct relay relay;
    struct task *once; /* the check or the record of the key that is under way */
    int64_t epoch;     /* 0 unless the command is elected or running */
    uv_timer_t wait_timer;
    struct listener listener;
};

static void finish(struct job *job, int exit_status)
{
    *job->config.exit_status = exit_status;
    runtime_shut_down(job->app->runtime);
}

static void fail_once(struct job *job, const char *what, const struct error *cause)
{
    struct error error;
    error_set(&error, ERROR_REFUSED, "%s the key \"%s\": %s", what, job->config.once_key,
              cause->text);
    runtime_fail(job->app->runtime, &error);
}

static void finish_once(struct job *job, const char *message)
{
    log_info(message, LOG_TEXT("group", job->config.group), LOG_TEXT("key", job->config.once_key));
    finish(job, 0);
}

static void on_checked(void *user, cJSON *result, const struct error *error)
{
    struct job *job = user;
    job->once = NULL;
    if (error)
        fail_once(job, "cannot look up", error);
    else if (json_is_true(result, "recorded"))
        finish_once(job, "done already; not running");
    else if (job->epoch != 0)
        child_proceed(job->child);
    cJSON_Delete(result);
}

static void on_recorded(void *user, cJSON *result, const struct error *error)
{
    struct job *job = user;
    job->once = NULL;
    if (error)
        fail_once(job, "the command succeeded, but may run again: cannot record", error);
    else
        finish_once(job, "recorded as done");
    child_release(job->child);
    cJSON_Delete(result);
}

static void ask_once(struct job *job, struct operation operation, task_done *done)
{
    task_cancel(job->once);
    job->once = task_start(job->app, operation, done, job);
}

static void on_elected(void *user, int64_t epoch)
{
    struct job *job = user;
    job->epoch = epoch;
    uv_timer_stop(&job->wait_timer);
    /* The last leader recorded its key before it freed the guard, so only this check is sure. */
    if (job->config.once_key)
        ask_once(job, operation_once_check(job->config.group, job->config.once_key), on_checked);
    else
        child_proceed(job->child);
}

/* A command that exits with 0 when it is told to stop may have finished, or may have given up. */
static bool counts_as_done(const struct job *job, const struct child_outcome *outcome)
{
    if (!outcome->started || outcome->exit_status != 0)
        return false;
    struct log_field group = LOG_TEXT("group", job->config.group);
    if (!outcome->by_itself && job->config.retries_interrupted)
        log_warn("the command was interrupted; it does not count as done", group);
    else if (!outcome->by_itself)
        log_warn(
            "the command was interrupted, but its status 0 counts as done; see --if-interrupted",
            group);
    return outcome->by_itself || !job->config.retries_interrupted;
}

static void on_ended(void *user, const struct child_outcome *outcome)
{
    struct job *job = user;
    const struct job_config *config = &job->config;
    struct runtime *runtime = job->app->runtime;
    int64_t epoch = job->epoch;
    job->epoch = 0;
    bool succeeded = outcome->started && outcome->exit_status == 0;
    if (config->once_key && counts_as_done(job, outcome)) {
        const struct settings *settings = job->app->settings;
        int64_t timeout_ms =
            time_max(settings_group(settings, config->group)->stop_timeout_ms, settings->lease_ms);
        ask_once(job, operation_once_record(config->group, config->once_key, epoch, timeout_ms),
                 on_recorded);
        return;
    }
    bool last = runtime_is_shutting_down(runtime) || (outcome->by_itself && !config->restart);
    if (last && outcome->started)
        *config->exit_status = config->once_key && succeeded ? EX_TEMPFAIL : outcome->exit_status;
    /* Whichever comes first names the reason in the history: resigned, or service_failed. */
    if (last && succeeded)
        runtime_shut_down(runtime);
    child_release(job->child);
    if (last)
        runtime_shut_down(runtime);
}

static void give_up(uv_timer_t *wait_timer)
{
    struct job *job = wait_timer->data;
    if (runtime_is_shutting_down(job->app->runtime))
        return;
    log_warn("not elected in time", LOG_TEXT("group", job->config.group),
             LOG_TEXT("leader", group_status(job->group, clock_now_ms()).leader_id));
    finish(job, EX_TEMPFAIL);
}

static void give_up_if_another_leads(void *user, const struct event *event)
{
    struct job *job = user;
    (void)event;
    struct group_status status = group_status(job->group, clock_now_ms());
    if (uv_is_active((uv_handle_t *)&job->wait_timer) && status.state == GROUP_STANDBY &&
        status.leader_id)
        give_up(&job->wait_timer);
}

static void limit_wait(struct job *job)
{
    int64_t wait_ms = job->config.wait_ms;
    CHECK(uv_timer_init(runtime_loop(job->app->runtime), &job->wait_timer) == 0);
    job->wait_timer.data = job;
    if (wait_ms == 0) {
        wait_ms = job->app->settings->lease_ms;
        job->listener = (struct listener){.on_event = give_up_if_another_leads, .user = job};
        elector_listen(job->app->elector, &job->listener);
    }
    if (wait_ms != TIME_NEVER)
        CHECK(uv_timer_start(&job->wait_timer, give_up, (uint64_t)wait_ms, 0) == 0);
}

struct job *job_new(const struct job_config *config, struct error *error)
{
    struct job *job = check_alloc(calloc(1, sizeof *job));
    job->config = *config;
    job->relay = (struct relay){.stop_signal = (int)config->settings->stop_signal,
                                .forwarded = config->forwarded,
                                .on_hangup = config->on_hangup,
                                .user = config->user};
    if (relay_open(&job->relay, error))
        return job;
    free(job);
    return NULL;
}

bool job_run(struct job *job, struct app *app, struct error *error)
{
    const struct child_config command = {
        .name = "run",
        .argv = job->config.argv,
        .keeps_stdin = true,
        .in_terminal = job->relay.in_terminal,
        .on_elected = on_elected,
        .on_ended = on_ended,
        .user = job,
    };
    job->app = app;
    runtime_require_group(app->runtime, job->config.group);
    job->group = hosted_prepare(app, job->config.group, error);
    job->child = job->group ? hosted_add_command(app, job->group, command, error) : NULL;
    if (!job->child)
        return false;
    group_ref(job->group);
    job->children[0] = job->child;
    relay_start(&job->relay, app->runtime, job->children);
    limit_wait(job);
    if (job->config.once_key)
        ask_once(job, operation_once_check(job->config.group, job->config.once_key), on_checked);
    bool ok = app_run(app, error);
    task_cancel(job->once);
    return ok;
}

void job_free(struct job *job)
{
    relay_close(&job->relay);
    free(job);
}
