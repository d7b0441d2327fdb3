#include <signal.h>
#include <stddef.h>

#include "app/job.h"
#include "base/clock.h"
#include "base/limits.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/running_node.h"
#include "http/http.h"

enum if_interrupted {
    INTERRUPTED_RECORD,
    INTERRUPTED_RETRY,
};

struct options {
    bool restart;
    char *wait; /* text, since 0 is not the same as no limit */
    char *once;
    char *schedule;
    int64_t partitions;
    enum if_interrupted if_interrupted;
    struct text_list forward;
};

static bool read_forwarded(const struct text_list *names, struct job_config *config,
                           struct error *error)
{
    for (size_t i = 0; i < names->count; i++) {
        int64_t number = 0;
        if (!signal_parse(names->items[i], &number, error))
            return error_prefix(error, "--forward");
        if (number == SIGKILL || number == config->settings->stop_signal)
            return error_set(error, ERROR_INVALID, "--forward: %s %s", names->items[i],
                             number == SIGKILL ? "cannot be caught" : "is the stop-signal");
        config->forwarded |= 1U << (unsigned)number;
    }
    return true;
}

static bool read_schedule(const struct options *options, struct cron *cron, struct error *error)
{
    if ((options->schedule || options->partitions > 0) && (options->once || options->wait))
        return error_set(error, ERROR_INVALID, "%s does not go with %s",
                         options->once ? "--once" : "--wait",
                         options->schedule ? "--schedule" : "--partitions");
    return !options->schedule ||
           (cron_parse(options->schedule, cron, error) &&
            (cron->every_s != 0 || cron_check_zone(error))) ||
           error_prefix(error, "--schedule");
}

static bool run_command(struct invocation *invocation, struct error *error)
{
    const struct options *options = invocation->options;
    const struct settings *settings = invocation->settings;
    struct running_node node = {0};
    struct cron cron;
    struct group_settings group = *settings_group(settings, invocation->operands[0]);
    if (options->partitions > 0 && group.rebalance_after_ms < 0)
        group.rebalance_after_ms = settings->lease_ms;
    struct job_config config = {
        .group = invocation->operands[0],
        .settings = &group,
        .argv = invocation->program,
        .retries_interrupted = options->if_interrupted == INTERRUPTED_RETRY,
        .restart = options->restart,
        .wait_ms = TIME_NEVER,
        .once_key = options->once,
        .cron = options->schedule ? &cron : NULL,
        .schedule = options->schedule,
        .partitions = (size_t)options->partitions,
        .exit_status = &invocation->exit_status,
        .on_hangup = http_has_files_to_reload(settings) ? running_node_reload : NULL,
        .user = &node,
    };
    if (options->wait && !duration_parse(options->wait, &config.wait_ms, error))
        return false;
    if (!read_forwarded(&options->forward, &config, error) || !read_schedule(options, &cron, error))
        return false;
    struct job *job = job_new(&config, error);
    if (!job)
        return false;
    bool ok = running_node_open(&node, settings, error) && job_run(job, &node.app, error);
    running_node_close(&node);
    job_free(job);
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
    {.name = "schedule",
     .kind = SETTING_TEXT,
     .offset = offsetof(struct options, schedule),
     .placeholder = "CRON",
     .min = 1,
     .help = "run COMMAND once for each time of '*/5 * * * *', '@daily' or '@every 30s'"},
    {.name = "partitions",
     .kind = SETTING_INTEGER,
     .offset = offsetof(struct options, partitions),
     .min = 1,
     .max = LIMIT_PARTITIONS,
     .help = "stand for GROUP.0 to GROUP.N-1, and run COMMAND for each that this node leads"},
    {.name = "if-interrupted",
     .kind = SETTING_CHOICE,
     .offset = offsetof(struct options, if_interrupted),
     .fallback = "record",
     .choices = (const char *const[]){"record", "retry", NULL},
     .help = "whether status 0 after a stop signal is recorded as a success"},
    {.name = "forward",
     .kind = SETTING_LIST,
     .offset = offsetof(struct options, forward),
     .placeholder = "SIGNAL",
     .help = "pass this signal on to COMMAND, and do nothing else"},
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
        "COMMAND gets PGBATON_GROUP, PGBATON_ID, PGBATON_EPOCH, PGBATON_PATH and PGBATON_SCHEMA. "
        "--schedule adds PGBATON_SCHEDULED_AT, and --partitions adds PGBATON_PARTITION and "
        "PGBATON_PARTITIONS.",
    .example = "pgbaton run billing -- ./billing-worker\n"
               "pgbaton run backup --once \"$(date -u +%F)\" -- ./nightly-backup\n"
               "pgbaton run report --schedule @hourly -- ./send-report\n"
               "pgbaton run mail --partitions 8 --restart -- ./mailer",
    .rank = 20,
    .min_operands = 1,
    .max_operands = 1,
    .takes_program = true,
    .topics = SETTINGS_DATABASE | SETTINGS_NODE | SETTINGS_LISTEN | SETTINGS_LOG | SETTINGS_PROBE |
              SETTINGS_SERVICE,
    .flags = flags,
    .options_size = sizeof(struct options),
    .run = run_command,
};
