#include "supervise/child.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/check.h"
#include "base/clock.h"
#include "election/service.h"
#include "log/log.h"
#include "supervise/job.h"
#include "supervise/warden_monitor.h"

enum child_state {
    CHILD_OFF,
    CHILD_ELECTED,  /* waits for child_proceed() */
    CHILD_LAUNCHED, /* its slot is in use */
    CHILD_ENDED,    /* waits for child_release() */
};

struct child {
    struct job job; /* first, so that a pointer to it is one to the child */
    struct warden *warden;
    struct group *group;
    struct service *service;
    struct child_config config; /* for the hooks; its texts are the caller's */

    enum child_state state;
    int64_t epoch;
    int64_t launched_ms;
    int stop_signal;
    bool typed;
    int64_t stop_by_ms; /* TIME_NEVER until it is told to stop */
    char detail[LIMIT_DETAIL_BYTES];
};

static void publish_deadline(const struct child *child)
{
    child->job.slot->kill_at_ms = time_min(group_kill_at_ms(child->group), child->stop_by_ms);
}

static void finish(struct child *child, const struct child_outcome *outcome)
{
    child->state = CHILD_ENDED;
    if (child->config.on_ended)
        child->config.on_ended(child->config.user, outcome);
    else
        child_release(child);
}

static void finish_unstarted(struct child *child)
{
    (void)snprintf(child->detail, sizeof child->detail, "could not be started");
    finish(child, &(struct child_outcome){.detail = child->detail});
}

static void finish_ended(struct child *child)
{
    struct slot *slot = child->job.slot;
    struct child_outcome outcome = {
        .exit_status = job_describe_end(&child->job, child->detail, sizeof child->detail),
        .by_itself = slot->cause == END_BY_ITSELF,
        .started = true,
        .detail = child->detail,
    };
    bool orderly = slot->cause == END_STOPPED || outcome.exit_status == 0;
    slot->owner = SLOT_IDLE;
    LOG_LINE(orderly ? LOG_LEVEL_INFO : LOG_LEVEL_WARN, "command ended",
             LOG_TEXT("group", child->job.group),
             LOG_TEXT("service", service_status(child->service).name),
             LOG_NUMBER("epoch", child->epoch), LOG_TEXT("detail", child->detail), LOG_TEXT(0, 0));
    finish(child, &outcome);
}

static void refresh(struct job *job)
{
    struct child *child = (struct child *)job;
    if (child->state != CHILD_LAUNCHED)
        return;
    int64_t lease_ms = elector_lease_ms(runtime_elector(child->warden->runtime));
    if (job->slot->owner == SLOT_ENDED)
        finish_ended(child);
    else if (clock_now_ms() - child->launched_ms > lease_ms && slot_withdraw(job->slot))
        finish_unstarted(child); /* No keeper has taken it; another node may do better. */
    else
        publish_deadline(child);
}

static void start(void *user, int64_t epoch)
{
    struct child *child = user;
    CHECK(child->state == CHILD_OFF);
    child->state = CHILD_ELECTED;
    child->epoch = epoch;
    child->stop_by_ms = TIME_NEVER;
    if (child->config.on_elected)
        child->config.on_elected(child->config.user, epoch);
    else
        child_proceed(child);
}

void child_proceed(struct child *child)
{
    CHECK(child->state == CHILD_ELECTED);
    child->launched_ms = clock_now_ms();
    if (!group_leads(child->group, child->launched_ms))
        return; /* `stop` is about to come. */
    struct slot *slot = child->job.slot;
    slot_prepare(slot, child->epoch);
    publish_deadline(child);
    child->state = CHILD_LAUNCHED;
    slot->owner = SLOT_WANTED;
    warden_monitor_job_changed(child->warden, &child->job);
}

static void stop(void *user)
{
    struct child *child = user;
    struct slot *slot = child->job.slot;
    child->stop_by_ms = clock_now_ms();
    if (child->stop_signal != SIGKILL)
        child->stop_by_ms += child->job.stop_timeout_ms;

    if (child->state == CHILD_OFF) {
        service_closed(child->service);
    } else if (child->state == CHILD_ELECTED || slot_withdraw(slot)) {
        finish_unstarted(child);
    } else if (child->state == CHILD_LAUNCHED) {
        slot->stop_signal = child->stop_signal;
        slot->typed = child->typed;
        slot->stopping = true;
        publish_deadline(child);
        warden_monitor_job_changed(child->warden, &child->job);
    }
}

void child_release(struct child *child)
{
    CHECK(child->state == CHILD_ENDED);
    child->state = CHILD_OFF;
    if (child->stop_by_ms != TIME_NEVER)
        service_closed(child->service);
    else if (group_leads(child->group, clock_now_ms()) &&
             !runtime_is_shutting_down(child->warden->runtime))
        service_failed(child->service, child->detail);
    /* Otherwise `stop` is about to come, and the history gets the true reason. */
}

bool child_stand_by(struct child *child)
{
    CHECK(child->state == CHILD_ENDED);
    bool kept = child->stop_by_ms == TIME_NEVER;
    if (kept)
        child->state = CHILD_ELECTED;
    else
        child_release(child);
    return kept;
}

void child_set_variable(struct child *child, enum child_variable variable, const char *value)
{
    static const char *const names[SLOT_VARIABLES] = {
        [VARIABLE_SCHEDULED_AT] = "PGBATON_SCHEDULED_AT",
        [VARIABLE_PARTITION] = "PGBATON_PARTITION",
        [VARIABLE_PARTITIONS] = "PGBATON_PARTITIONS",
    };
    CHECK(child->state != CHILD_LAUNCHED);
    (void)snprintf(child->job.slot->variables[variable], SLOT_VARIABLE_SIZE, "%s=%s",
                   names[variable], value);
}

void child_set_stop_signal(struct child *child, int signal_number, bool typed)
{
    child->stop_signal = signal_number;
    child->typed = typed;
    if (signal_number == SIGKILL && child->state == CHILD_LAUNCHED &&
        child->stop_by_ms != TIME_NEVER)
        stop(child);
}

void child_signal(struct child *child, int signal_number)
{
    CHECK(signal_number > 0 && signal_number < 32);
    child->job.slot->signals |= 1U << (unsigned)signal_number;
    wake_process(child->job.slot->owner);
}

struct child *child_add(struct warden *warden, struct group *group,
                        const struct child_config *config, struct error *error)
{
    static const struct service_ops ops = {.kind = "process", .start = start, .stop = stop};
    CHECK(config->argv[0] != NULL);
    if (!warden_monitor_check_room(warden, error))
        return NULL;
    struct child *child = check_alloc(malloc(sizeof *child));
    *child = (struct child){
        .job = {.group = group_name(group),
                .stop_timeout_ms = config->stop_timeout_ms,
                .keeps_stdin = config->keeps_stdin,
                .in_terminal = config->in_terminal,
                .stops_alone = config->stops_alone,
                .refresh = refresh},
        .warden = warden,
        .group = group,
        .config = *config,
        .stop_signal = config->stop_signal,
    };
    job_copy_argv(&child->job, config->argv);
    child->service = service_add(group, config->name, &ops, child, error);
    if (!child->service) {
        job_destroy(&child->job);
        return NULL;
    }
    warden_monitor_add_job(warden, &child->job);
    return child;
}
