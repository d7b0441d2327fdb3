#include "app/job.h"

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sysexits.h>

#include "app/hosted_group.h"
#include "app/partitions.h"
#include "app/scheduler.h"
#include "app/task.h"
#include "base/check.h"
#include "base/clock.h"
#include "log/log.h"
#include "supervise/relay.h"

/* The exit of a node, its warden and its backend is milliseconds of work. After a stop by signal it
 * waits this long, so that a successor on this host, or on the database's, gets the processors. */
#define EXIT_DELAY_MS 10

/* The command of one group. */
struct part {
    struct job *job;
    struct group *group;
    struct child *child;
    struct scheduler *scheduler; /* or NULL */
    int64_t epoch;               /* 0 unless the command is elected or running */
};

struct job {
    struct job_config config;
    struct app *app;
    struct relay relay;
    struct child **children;       /* those of the parts, for the relay */
    struct partitions *partitions; /* or NULL */
    struct task *once;             /* the check or the record of the key that is under way */
    bool has_status;               /* a command has decided the exit status */
    bool interrupted;              /* a command was stopped because the node shuts down */
    uv_timer_t wait_timer;
    struct listener listener;
    size_t part_count;
    struct part parts[]; /* `--once` and `--wait` have only one */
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
    else if (job->parts[0].epoch != 0)
        child_proceed(job->parts[0].child);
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
    child_release(job->parts[0].child);
    cJSON_Delete(result);
}

static void ask_once(struct job *job, struct operation operation, task_done *done)
{
    task_cancel(job->once);
    job->once = task_start(job->app, operation, done, job);
}

static void on_elected(void *user, int64_t epoch)
{
    struct part *part = user;
    struct job *job = part->job;
    part->epoch = epoch;
    uv_timer_stop(&job->wait_timer);
    /* The last leader recorded its key before it freed the guard, so only this check is sure. */
    if (job->config.once_key)
        ask_once(job, operation_once_check(job->config.group, job->config.once_key), on_checked);
    else if (part->scheduler)
        scheduler_on_elected(part->scheduler, part->child, epoch);
    else
        child_proceed(part->child);
}

static int64_t record_timeout_ms(const struct job *job)
{
    return time_max(job->config.settings->stop_timeout_ms, job->app->settings->lease_ms);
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

static void decide_status(struct job *job, int exit_status)
{
    if (!job->has_status)
        *job->config.exit_status = exit_status;
    job->has_status = true;
}

static void on_ended(void *user, const struct child_outcome *outcome)
{
    struct part *part = user;
    struct job *job = part->job;
    const struct job_config *config = &job->config;
    struct runtime *runtime = job->app->runtime;
    int64_t epoch = part->epoch;
    part->epoch = 0;
    job->interrupted |= !outcome->by_itself && runtime_is_shutting_down(runtime);
    if (config->once_key && counts_as_done(job, outcome)) {
        ask_once(
            job,
            operation_once_record(config->group, config->once_key, epoch, record_timeout_ms(job)),
            on_recorded);
        return;
    }
    bool succeeded = outcome->started && outcome->exit_status == 0;
    bool last = runtime_is_shutting_down(runtime) ||
                (outcome->by_itself && !config->restart && !part->scheduler);
    if (last && outcome->started)
        decide_status(job, config->once_key && succeeded ? EX_TEMPFAIL : outcome->exit_status);
    if (part->scheduler) {
        scheduler_on_ended(part->scheduler, outcome, counts_as_done(job, outcome));
        return;
    }
    /* Whichever comes first names the reason in the history: resigned, or service_failed. */
    if (last && succeeded)
        runtime_shut_down(runtime);
    child_release(part->child);
    if (last)
        runtime_shut_down(runtime);
}

static void give_up(uv_timer_t *wait_timer)
{
    struct job *job = wait_timer->data;
    if (runtime_is_shutting_down(job->app->runtime))
        return;
    log_warn("not elected in time", LOG_TEXT("group", job->config.group),
             LOG_TEXT("leader", group_status(job->parts[0].group, clock_now_ms()).leader_id));
    finish(job, EX_TEMPFAIL);
}

static void give_up_if_another_leads(void *user, const struct event *event)
{
    struct job *job = user;
    (void)event;
    struct group_status status = group_status(job->parts[0].group, clock_now_ms());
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
    size_t count = config->partitions > 0 ? config->partitions : 1;
    struct job *job = check_alloc(calloc(1, sizeof *job + count * sizeof(struct part)));
    job->part_count = count;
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

static bool add_part(struct job *job, size_t place, const char *name, struct error *error)
{
    const struct job_config *config = &job->config;
    struct part *part = &job->parts[place];
    const struct child_config command = {
        .name = "run",
        .argv = config->argv,
        .keeps_stdin = config->partitions == 0,
        .in_terminal = job->relay.in_terminal,
        .on_elected = on_elected,
        .on_ended = on_ended,
        .user = part,
    };
    part->job = job;
    part->group = hosted_prepare(job->app, name, config->settings, error);
    if (!part->group)
        return false;
    group_ref(part->group);
    job->children[place] = part->child =
        hosted_add_command(job->app, part->group, config->settings, command, error);
    const struct scheduler_config schedule = {.cron = config->cron,
                                              .expression = config->schedule,
                                              .group = group_name(part->group),
                                              .record_timeout_ms = record_timeout_ms(job)};
    part->scheduler = config->cron ? scheduler_new(job->app, &schedule) : NULL;
    return part->child != NULL;
}

static bool add_partitions(struct job *job, struct error *error)
{
    job->partitions = partitions_new(job->app, job->config.group, job->part_count);
    char count[SETTING_VALUE_SIZE];
    (void)snprintf(count, sizeof count, "%zu", job->part_count);
    for (size_t place = 0; place < job->part_count; place++) {
        char number[SETTING_VALUE_SIZE];
        char name[LIMIT_NAME_BYTES + 1 + sizeof number];
        (void)snprintf(number, sizeof number, "%zu", place);
        (void)snprintf(name, sizeof name, "%s.%s", job->config.group, number);
        if (!add_part(job, place, name, error))
            return error_prefix(error, "partition %s", number);
        child_set_variable(job->parts[place].child, VARIABLE_PARTITION, number);
        child_set_variable(job->parts[place].child, VARIABLE_PARTITIONS, count);
        partitions_add(job->partitions, job->parts[place].group);
    }
    return true;
}

bool job_run(struct job *job, struct app *app, struct error *error)
{
    job->app = app;
    job->children = check_alloc(calloc(job->part_count + 1, sizeof(struct child *)));
    if (!app->node_client)
        elector_skip_last_news(app->elector);
    runtime_require_group(app->runtime, job->config.group);
    bool ok = job->config.partitions > 0 ? add_partitions(job, error)
                                         : add_part(job, 0, job->config.group, error);
    if (ok) {
        relay_start(&job->relay, app->runtime, job->children);
        limit_wait(job);
        if (job->config.once_key)
            ask_once(job, operation_once_check(job->config.group, job->config.once_key),
                     on_checked);
        ok = app_run(app, error);
    }
    if (job->interrupted)
        (void)poll(NULL, 0, EXIT_DELAY_MS);
    task_cancel(job->once);
    partitions_free(job->partitions);
    for (size_t place = 0; place < job->part_count; place++)
        scheduler_free(job->parts[place].scheduler);
    return ok;
}

void job_free(struct job *job)
{
    relay_close(&job->relay);
    free((void *)job->children);
    free(job);
}
