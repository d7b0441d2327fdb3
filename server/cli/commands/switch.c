#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "app/hosted_group.h"
#include "cli/command.h"
#include "cli/filter/filter.h"
#include "cli/running_node.h"

struct switch_options {
    char *when_not_leader;
    char *control;
};

static const struct setting flags[] = {
    {.name = "when-not-leader",
     .kind = SETTING_TEXT,
     .offset = offsetof(struct switch_options, when_not_leader),
     .placeholder = "FILE",
     .min = 1,
     .help = "append the tuples that arrive while this node does not lead"},
    {.name = "control",
     .kind = SETTING_TEXT,
     .offset = offsetof(struct switch_options, control),
     .placeholder = "FILE",
     .min = 1,
     .help = "append this node's status as a line of JSON, now and on each change"},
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

static bool run_switch(struct invocation *invocation, struct error *error)
{
    const struct switch_options *options = invocation->options;
    struct filter_file when_not_leader = {-1, options->when_not_leader};
    struct filter_file control = {-1, options->control};
    struct running_node node = {0};
    bool opened = open_file(&when_not_leader, error) && open_file(&control, error) &&
                  running_node_open(&node, invocation->settings, error);
    struct group *group =
        opened ? hosted_join(&node.app, invocation->operands[0], NULL, error) : NULL;
    struct filter *filter =
        group ? filter_new(&node.app, group, when_not_leader, control, error) : NULL;
    if (filter)
        runtime_require_group(node.app.runtime, invocation->operands[0]);
    bool done = filter && app_run(&node.app, error);
    filter_free(filter);
    running_node_close(&node);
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
                   "With --journal, the replicas' input is merged in PostgreSQL, and a new leader "
                   "goes on where the last one stopped.\n"
                   "At the end of input a leader writes what it owes, resigns and exits. A standby "
                   "stays until it is elected, or until its last tuple has left the window.",
    .example = "feed | pgbaton switch orders --key seq | sink",
    .rank = 30,
    .min_operands = 1,
    .max_operands = 1,
    .topics = SETTINGS_DATABASE | SETTINGS_NODE | SETTINGS_LISTEN | SETTINGS_LOG | SETTINGS_PROBE |
              SETTINGS_STREAM,
    .flags = flags,
    .options_size = sizeof(struct switch_options),
    .run = run_switch,
};
