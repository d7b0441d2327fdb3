#include <poll.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "cli/command.h"
#include "cli/tail/cursor_file.h"
#include "cli/tail/journal_tail.h"
#include "cli/tail/transfer.h"

/* What a node behind a URL is taken to have. It makes for a keep-alive every second. */
#define URL_LEASE_MS 5000

struct tail_options {
    char *after;
    char *cursor;
    enum follow_from from;
    bool skip_gaps;
    struct text_list urls;
};

static const struct setting flags[] = {
    {.name = "after",
     .kind = SETTING_TEXT,
     .offset = offsetof(struct tail_options, after),
     .placeholder = "KEY",
     .min = 1,
     .help = "start after this key, unless the cursor file has one"},
    {.name = "cursor",
     .kind = SETTING_TEXT,
     .offset = offsetof(struct tail_options, cursor),
     .placeholder = "FILE",
     .min = 1,
     .help = "record the last key printed here, and resume after it"},
    {.name = "from",
     .kind = SETTING_CHOICE,
     .offset = offsetof(struct tail_options, from),
     .choices = follow_from_names,
     .fallback = "window",
     .help = "where to start without a key"},
    {.name = "skip-gaps",
     .kind = SETTING_SWITCH,
     .offset = offsetof(struct tail_options, skip_gaps),
     .help = "on a gap, say so and go on with the oldest tuple held"},
    {.name = "url",
     .kind = SETTING_LIST,
     .offset = offsetof(struct tail_options, urls),
     .placeholder = "URL",
     .check = address_check_url,
     .help = "read through this node or load balancer, with no database"},
    {0},
};

static bool follow_journal(struct tail *tail, struct follow_options options, struct error *error)
{
    options.start = *follower_resume_point(tail->follower);
    admin_close(&tail->finder.admin);
    return journal_tail_run(tail->finder.admin.settings, tail->finder.journal, &options,
                            &tail->printer, error);
}

static bool follow(struct tail *tail, const struct follow_options *options, struct error *error)
{
    struct leader leader = {0}; /* the last one found */
    while (!printer_is_done()) {
        enum finder_result result = finder_ask(&tail->finder, &leader, error);
        if (result == FINDER_FAILED)
            return false;
        if (result == FINDER_JOURNAL)
            return follow_journal(tail, *options, error);
        if (result != FINDER_FOUND)
            follower_on_obstacle(tail->follower, FOLLOW_NO_LEADER_FOUND, error);
        /* A leader outlasts a short outage of the database, and says itself if it has not. */
        bool has_leader = result == FINDER_FOUND || (result == FINDER_NO_ANSWER && leader.epoch);
        if (has_leader && !transfer_run(tail, &leader, error))
            return false;
        int pause_ms = follower_pause_ms(tail->follower);
        if (!printer_is_done() && pause_ms > 0)
            admin_wait(&tail->finder.admin, clock_now_ms() + pause_ms);
    }
    return true;
}

/* Each break moves it on to the next URL. */
static bool follow_urls(struct tail *tail, const struct text_list *urls, struct error *error)
{
    for (size_t turn = 0; !printer_is_done(); turn++) {
        struct leader node = {.lease_ms = URL_LEASE_MS, .key_is_assumed = true};
        snprintf(node.url, sizeof node.url, "%s", urls->items[turn % urls->count]);
        if (!transfer_run(tail, &node, error))
            return false;
        if (!printer_is_done())
            poll(NULL, 0, follower_pause_ms(tail->follower));
    }
    return true;
}

/* A key in the cursor file goes before --after, and that before a position in the file. */
static bool find_start(const struct tail_options *options, const char *group,
                       struct resume_point *start, struct error *error)
{
    struct key after = {0};
    if (options->after && options->from != FOLLOW_FROM_WINDOW)
        return error_set(error, ERROR_INVALID, "give --after or --from, not both");
    if (options->after &&
        !key_from_text(&after, KEY_STRING, options->after, strlen(options->after)))
        return error_set(error, ERROR_INVALID, "--after is longer than %d bytes", LIMIT_KEY_BYTES);
    if (options->cursor && !cursor_file_load(options->cursor, group, start, error))
        return false;
    if (start->key.type == KEY_NONE)
        start->key = after;
    return true;
}

static bool run_tail(struct invocation *invocation, struct error *error)
{
    const struct tail_options *options = invocation->options;
    const char *group = invocation->operands[0];
    struct follow_options following = {
        .group = group,
        .from = options->from,
        .needs_key = options->cursor != NULL,
        .skip_gaps = options->skip_gaps,
    };
    struct tail tail = {
        .finder = {.admin.settings = invocation->settings, .group = group},
        .printer = {.group = group, .cursor_file = options->cursor},
        .has_urls = options->urls.count > 0,
    };
    if (!find_start(options, group, &following.start, error) ||
        !api_client_open(&tail.api, invocation->settings, error))
        return false;
    tail.follower = follower_new(&following);
    printer_catch_signals();
    bool done = tail.has_urls ? follow_urls(&tail, &options->urls, error)
                              : follow(&tail, &following, error);
    done = done && printer_finish(&tail.printer, error);
    if (!done && error->kind == ERROR_CONFLICT)
        error_set(error, ERROR_CONFLICT, "%s (--skip-gaps goes on from the oldest tuple)",
                  error->text);
    cJSON_Delete(tail.finder.journal);
    follower_free(tail.follower);
    admin_close(&tail.finder.admin);
    api_client_close(&tail.api);
    return done;
}

const struct command command_tail = {
    .name = "tail",
    .operands = "GROUP",
    .summary = "print the group's output across takeovers",
    .description = "Finds the leader through the database, or any node by --url, and follows it "
                   "when it changes. A "
                   "journal is read from the database itself. In a group with a key, each tuple is "
                   "printed once and in order; where some may be missing, tail names the gap and "
                   "exits with 1.",
    .example = "pgbaton tail orders --cursor orders.cursor >> orders.ndjson",
    .rank = 40,
    .min_operands = 1,
    .max_operands = 1,
    .topics = SETTINGS_DATABASE | SETTINGS_CLIENT | SETTINGS_LOG,
    .flags = flags,
    .options_size = sizeof(struct tail_options),
    .run = run_tail,
};
