#include <stddef.h>
#include <sysexits.h>

#include "app/hosted_group.h"
#include "base/check.h"
#include "base/clock.h"
#include "base/limits.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/running_node.h"
#include "log/log.h"
#include "supervise/child.h"
#include "supervise/once.h"
#include "supervise/relay.h"

struct options {
    bool restart;
    char *wait; /* text, since 0 is not the same as no limit */
    char *once;
};

struct run {
    struct invocation *invocation;
    const struct options *options;
    struct running_node host;
    struct group *group;
    struct child *child;
    struct relay relay;
    struct once once;

    int64_t stop_timeout_ms;
    int64_t epoch; /* 0 unless the command is elected or running */
    uv_timer_t patience;
    struct listener listener;
};

static void on_answer(void *user, enum once_question question, bool recorded,
                      const struct error *failure)
{
    struct run *run = user;
    if (failure) {
        struct error error;
        error_set(&error, ERROR_REFUSED, "%s the key \"%s\": %s",
                  question == ONCE_RECORD
                      ? "the command succeeded, but may run again: cannot record"
                      : "cannot look up",
                  run->options->once, failure->text);
        runtime_fail(run->host.app.runtime, &error);
    } else if (recorded) {
        log_info(question == ONCE_RECORD ? "recorded as done" : "done already; not running",
                 LOG_TEXT("group", group_name(run->group)), LOG_TEXT("key", run->options->once));
        run->invocation->exit_status = 0;
        runtime_shut_down(run->host.app.runtime);
    } else if (run->epoch != 0) {
        child_proceed(run->child);
    }
    if (question == ONCE_RECORD)
        child_release(run->child);
}

static void on_elected(void *user, int64_t epoch)
{
    struct run *run = user;
    run->epoch = epoch;
    (void)uv_timer_stop(&run->patience);
    /* The last leader recorded its key before it freed the guard, so only this check is sure. */
    if (run->options->once)
        once_ask(&run->once, ONCE_CHECK, epoch, TIME_NEVER);
    else
        child_proceed(run->child);
}

static void on_ended(void *user, const struct child_outcome *outcome)
{
    struct run *run = user;
    struct runtime *runtime = run->host.app.runtime;
    int64_t epoch = run->epoch;
    run->epoch = 0;
    bool succeeded = outcome->started && outcome->exit_status == 0;
    if (run->options->once && succeeded) {
        int64_t patience_ms = time_max(run->stop_timeout_ms, run->invocation->settings->lease_ms);
        once_ask(&run->once, ONCE_RECORD, epoch, clock_now_ms() + patience_ms);
        return;
    }
    bool last = runtime_is_shutting_down(runtime) || (outcome->by_itself && !run->options->restart);
    if (last && outcome->started)
        run->invocation->exit_status = outcome->exit_status;
    /* Whichever comes first names the reason in the history: resigned, or service_failed. */
    if (last && succeeded)
        runtime_shut_down(runtime);
    child_release(run->child);
    if (last)
        runtime_shut_down(runtime);
}

static void give_up(struct run *run)
{
    if (runtime_is_shutting_down(run->host.app.runtime))
        return;
    log_warn("not elected in time", LOG_TEXT("group", group_name(run->group)),
             LOG_TEXT("leader", group_status(run->group, clock_now_ms()).leader_id));
    run->invocation->exit_status = EX_TEMPFAIL;
    runtime_shut_down(run->host.app.runtime);
}

static void on_patience(uv_timer_t *timer)
{
    give_up(timer->data);
}

static void give_up_if_taken(void *user, const struct event *event)
{
    struct run *run = user;
    (void)event;
    struct group_status status = group_status(run->group, clock_now_ms());
    if (uv_is_active((uv_handle_t *)&run->patience) && status.state == GROUP_STANDBY &&
        status.leader_id)
        give_up(run);
}

static void limit_wait(struct run *run)
{
    struct runtime *runtime = run->host.app.runtime;
    CHECK(uv_timer_init(runtime_loop(runtime), &run->patience) == 0);
    run->patience.data = run;
    if (!run->options->wait)
        return;
    int64_t wait_ms = 0;
    CHECK(duration_parse(run->options->wait, &wait_ms, NULL));
    /* Nobody is elected in no time, so 0 means "unless another leads". */
    if (wait_ms == 0) {
        wait_ms = run->invocation->settings->lease_ms;
        run->listener = (struct listener){.on_event = give_up_if_taken, .user = run};
        elector_listen(runtime_elector(runtime), &run->listener);
    }
    CHECK(uv_timer_start(&run->patience, on_patience, (uint64_t)wait_ms, 0) == 0);
}

static void reload_certificate(void *user)
{
    running_node_reload(user);
}

static bool supervise(struct run *run, struct error *error)
{
    const struct settings *settings = run->invocation->settings;
    struct runtime *runtime = run->host.app.runtime;
    const char *name = run->invocation->operands[0];
    const struct group_settings *group_settings = settings_group(settings, name);
    run->stop_timeout_ms = group_settings->stop_timeout_ms;
    run->group = hosted_prepare(&run->host.app, name, error);
    if (!run->group)
        return false;

    const struct child_config config = {
        .name = "run",
        .argv = run->invocation->program,
        .stop_timeout_ms = run->stop_timeout_ms,
        .keeps_stdin = true,
        .in_terminal = run->relay.in_terminal,
        .on_elected = on_elected,
        .on_ended = on_ended,
        .user = run,
    };
    run->child = hosted_add_command(&run->host.app, run->group, config, error);
    if (!run->child)
        return false;
    if (run->host.http && settings->tls_cert) {
        run->relay.on_hangup = reload_certificate;
        run->relay.user = &run->host;
    }
    relay_start(&run->relay, runtime, run->child);
    limit_wait(run);

    run->once = (struct once){.runtime = runtime,
                              .group = name,
                              .key = run->options->once,
                              .on_answer = on_answer,
                              .user = run};
    once_start(&run->once);
    if (run->options->once)
        once_ask(&run->once, ONCE_CHECK, 0, TIME_NEVER);
    bool ok = runtime_run(runtime, error);
    once_ask(&run->once, ONCE_NOTHING, 0, 0);
    return ok;
}

static bool run_command(struct invocation *invocation, struct error *error)
{
    struct run run = {.invocation = invocation, .options = invocation->options};
    if (!relay_open(&run.relay, error))
        return false;
    bool ok = running_node_open(&run.host, invocation->settings, error);
    ok = ok && supervise(&run, error);
    running_node_close(&run.host);
    relay_close(&run.relay);
    return ok;
}

static bool check_wait(const char *text, struct error *error)
{
    int64_t unused = 0;
    return duration_parse(text, &unused, error);
}

static bool check_key(const char *text, struct error *error)
{
    if (text[0] == '\0')
        return error_set(error, ERROR_INVALID, "the key is empty");
    return text_check_label("the key", text, LIMIT_NAME_BYTES, error);
}

static const struct setting flags[] = {
    {.name = "restart",
     .kind = SETTING_SWITCH,
     .offset = offsetof(struct options, restart),
     .help = "when COMMAND ends, stand by again instead of exiting"},
    {.name = "wait",
     .kind = SETTING_TEXT,
     .offset = offsetof(struct options, wait),
     .placeholder = "DURATION",
     .min = 1,
     .help = "exit with 75 if not elected by then; with 0, as soon as another node leads",
     .check = check_wait},
    {.name = "once",
     .kind = SETTING_TEXT,
     .offset = offsetof(struct options, once),
     .placeholder = "KEY",
     .min = 1,
     .help = "record a success under KEY, and do not run COMMAND if KEY is recorded",
     .check = check_key},
    {0},
};

const struct command command_run = {
    .name = "run",
    .operands = "GROUP -- COMMAND [ARG]...",
    .summary = "run a command only while leading",
    .description =
        "Starts COMMAND when this node is elected. When leadership is lost, stops it with all its "
        "descendants and stands by again. When COMMAND ends by itself, or after SIGTERM, frees the "
        "group and exits with the status of COMMAND.\n"
        "COMMAND gets PGBATON_GROUP, PGBATON_ID, PGBATON_EPOCH, PGBATON_PATH and PGBATON_SCHEMA.",
    .example = "pgbaton run billing -- ./billing-worker\n"
               "pgbaton run backup --once \"$(date -u +%F)\" -- ./nightly-backup",
    .rank = 20,
    .min_operands = 1,
    .max_operands = 1,
    .takes_program = true,
    .topics = SETTINGS_DATABASE | SETTINGS_NODE | SETTINGS_LISTEN | SETTINGS_LOG | SETTINGS_SERVICE,
    .flags = flags,
    .options_size = sizeof(struct options),
    .run = run_command,
};
