#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/filter/filter.h"
#include "cli/host.h"
#include "feed/feed.h"

struct switch_options {
    char *when_not_leader;
    char *control;
};

static const struct setting flags[] = {
    {
        .name = "when-not-leader",
        .kind = SETTING_TEXT,
        .offset = offsetof(struct switch_options, when_not_leader),
        .placeholder = "FILE",
        .min = 1,
        .help = "append the tuples that arrive while this node does not lead",
    },
    {
        .name = "control",
        .kind = SETTING_TEXT,
        .offset = offsetof(struct switch_options, control),
        .placeholder = "FILE",
        .min = 1,
        .help = "append this node's status as a line of JSON, now and on each change",
    },
    {0},
};

/* As in a shell, opening a FIFO waits for its reader. That is before the node has joined. */
static bool open_file(struct filter_file *file, struct error *error)
{
    if (!file->name)
        return true;
    file->fd = open(file->name, O_WRONLY | O_CREAT | O_APPEND | O_NOCTTY | O_CLOEXEC, 0666);
    return file->fd >= 0 ||
           error_set(error, ERROR_SYSTEM, "cannot open %s: %s", file->name, strerror(errno));
}

static void close_file(struct filter_file file)
{
    if (file.fd >= 0)
        close(file.fd);
}

static bool run_filter(const struct host *host, const char *name,
                       struct filter_file when_not_leader, struct filter_file control,
                       struct error *error)
{
    const struct group_settings *settings = settings_group(runtime_settings(host->runtime), name);
    char json[GROUP_SETTINGS_JSON_SIZE];
    struct group_options options = group_settings_options(settings, json);
    struct group *group = elector_group(runtime_elector(host->runtime), name, error);
    if (!group || !feed_join(host->feeds, group, &options, &settings->stream, error))
        return false;
    struct filter *filter = filter_new(host->runtime, group, when_not_leader, control, error);
    bool done = filter && runtime_run(host->runtime, error);
    filter_free(filter);
    return done;
}

static bool run_switch(struct invocation *invocation, struct error *error)
{
    const struct switch_options *options = invocation->options;
    struct filter_file when_not_leader = {-1, options->when_not_leader};
    struct filter_file control = {-1, options->control};
    struct host host;
    bool done = open_file(&when_not_leader, error) && open_file(&control, error) &&
                host_open(&host, invocation->settings, error);
    if (done) {
        done = run_filter(&host, invocation->operands[0], when_not_leader, control, error);
        host_close(&host);
    }
    close_file(when_not_leader);
    close_file(control);
    return done;
}

const struct command command_switch = {
    .name = "switch",
    .operands = "GROUP",
    .summary = "copy stdin to stdout only while leading, with replay",
    .description = "Give every replica the whole feed. The one that leads writes it out, and one "
                   "that takes over starts with what the last leader may not have written.\n"
                   "At the end of input a leader writes what it owes, resigns and exits. A standby "
                   "stays until it is elected, or until its last tuple has left the window.",
    .example = "feed | pgbaton switch orders --key seq | sink",
    .rank = 30,
    .min_operands = 1,
    .max_operands = 1,
    .topics = SETTINGS_DATABASE | SETTINGS_NODE | SETTINGS_LISTEN | SETTINGS_LOG | SETTINGS_STREAM,
    .flags = flags,
    .options_size = sizeof(struct switch_options),
    .run = run_switch,
};
