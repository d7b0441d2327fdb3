#include <string.h>

#include "base/clock.h"
#include "cli/command.h"
#include "cli/follow/bookmark.h"
#include "cli/follow/transfer.h"
#include "log/log.h"
#include "stream/document.h"

#define RETRY_FIRST_MS 10
#define RETRY_MAX_MS 500

enum tail_from {
    TAIL_FROM_WINDOW,
    TAIL_FROM_NOW,
    TAIL_FROM_OLDEST,
};

static const char *const from_names[] = {"window", "now", "oldest", NULL};

struct tail_options {
    char *after;
    char *cursor;
    enum tail_from from;
    bool skip_gaps;
};

struct tail {
    const struct tail_options *options;
    struct api_client api;
    struct finder finder;
    struct printer printer;
    struct leader leader; /* the last one found */
    enum tail_from from;
    bool told_of_repeats;
    int64_t ahead_epoch; /* of the leader that last said that our key is ahead of its feed */
    int64_t read_epoch;  /* of the leader that was last read from */
    int retry_ms;
    struct error told_of_database; /* the last reasons for waiting that were logged */
    struct error told_of_leader;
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
     .choices = from_names,
     .fallback = "window",
     .help = "where to start without a key"},
    {.name = "skip-gaps",
     .kind = SETTING_SWITCH,
     .offset = offsetof(struct tail_options, skip_gaps),
     .help = "on a gap, say so and go on with the oldest tuple held"},
    {0},
};

static void tell_waiting(const struct tail *tail, struct error *told, const struct error *reason)
{
    if (!reason->text[0] || strcmp(reason->text, told->text) == 0)
        return;
    *told = *reason;
    log_warn("waiting", LOG_TEXT("group", tail->printer.group), LOG_TEXT("reason", reason->text));
}

static bool check_key(struct tail *tail, struct error *error)
{
    if (tail->leader.key[0])
        return true;
    if (tail->options->cursor || tail->printer.last.type != KEY_NONE)
        return error_set(error, ERROR_REFUSED, "cannot resume: group \"%s\" has no key at %s",
                         tail->printer.group, tail->leader.url);
    if (!tail->told_of_repeats)
        log_warn("this group has no key, so tuples may repeat after a takeover",
                 LOG_TEXT("group", tail->printer.group));
    tail->told_of_repeats = true;
    return true;
}

/* 409 or 410: the leader cannot go on after our key. */
static bool handle_gap(struct tail *tail, const struct transfer *transfer, struct error *error)
{
    struct key oldest;
    char json[KEY_JSON_SIZE];
    bool holds_any = document_key(transfer->body, transfer->body_size, "oldest_key", &oldest);
    /* A leader with no input yet proves nothing, and one whose feed has died is about to yield. */
    if (transfer->status == 409 && (!holds_any || tail->ahead_epoch != tail->leader.epoch)) {
        tail->ahead_epoch = holds_any ? tail->leader.epoch : 0;
        tell_waiting(tail, &tail->told_of_leader, error);
        return true;
    }
    error_set(error, ERROR_CONFLICT, "%s; the oldest key held is %.300s", error->text,
              key_to_json(&oldest, json));
    if (!tail->options->skip_gaps)
        return error_set(error, ERROR_CONFLICT, "gap: %s (--skip-gaps goes on from there)",
                         error->text);
    log_warn("gap skipped", LOG_TEXT("group", tail->printer.group),
             LOG_TEXT("reason", error->text));
    tail->printer.last.type = KEY_NONE;
    tail->from = TAIL_FROM_OLDEST;
    return true;
}

/* Reads from the leader for as long as that works. Fails only where trying again cannot help. */
static bool read_leader(struct tail *tail, struct error *error)
{
    struct transfer transfer = {
        .api = &tail->api,
        .finder = &tail->finder,
        .printer = &tail->printer,
        .leader = &tail->leader,
        .from = tail->from == TAIL_FROM_WINDOW ? NULL : from_names[tail->from],
    };
    /* A takeover replays what the last leader owed, but a leader serves only its last period. */
    if (tail->printer.last.type == KEY_NONE && tail->read_epoch == tail->leader.epoch &&
        tail->from != TAIL_FROM_OLDEST)
        transfer.warning = "reconnected with no key to resume after, so tuples may be missing";
    tail->printer.has_printed = false;
    bool ended = transfer_run(&transfer, error);
    if (transfer.status == 200) {
        tail->retry_ms = 0;
        tail->ahead_epoch = 0;
        tail->read_epoch = tail->leader.epoch;
        tail->told_of_database = tail->told_of_leader = (struct error){0};
        /* Starting from now a second time would pass over what came in between. */
        if (tail->from == TAIL_FROM_NOW || tail->printer.has_printed)
            tail->from = TAIL_FROM_WINDOW;
    }
    if (!ended && error->kind == ERROR_UNAVAILABLE)
        tell_waiting(tail, &tail->told_of_leader, error);
    if (!ended && error->kind == ERROR_INVALID)
        return error_set(error, ERROR_REFUSED, "the leader advertises %s: %s", tail->leader.url,
                         error->text);
    if (!ended)
        return error->kind == ERROR_UNAVAILABLE;
    /* A 503 is usual in a takeover, so only one that lasts is told. */
    if (transfer.status < 400 || (transfer.status == 503 && tail->retry_ms < RETRY_MAX_MS))
        return true;

    api_client_reply_error(transfer.status, transfer.body, error);
    if (transfer.status == 409 || transfer.status == 410)
        return handle_gap(tail, &transfer, error);
    if (transfer.status == 400 || error->kind == ERROR_REFUSED)
        return error_set(error, ERROR_REFUSED, "%s", error->text);
    tell_waiting(tail, &tail->told_of_leader, error);
    return true;
}

static bool follow(struct tail *tail, struct error *error)
{
    while (!printer_is_done(0)) {
        enum finder_result result = finder_ask(&tail->finder, &tail->leader, error);
        if (result == FINDER_FAILED)
            return false;
        if (result != FINDER_FOUND)
            tell_waiting(tail, &tail->told_of_database, error);
        /* A leader outlasts a short outage of the database, and says itself if it has not. */
        if (result == FINDER_FOUND || (result == FINDER_NO_ANSWER && tail->leader.epoch)) {
            if (!check_key(tail, error) || !read_leader(tail, error))
                return false;
        }
        if (!printer_is_done(0) && tail->retry_ms > 0)
            admin_wait(&tail->finder.admin, clock_now_ms() + tail->retry_ms);
        tail->retry_ms = 2 * tail->retry_ms + RETRY_FIRST_MS;
        tail->retry_ms = tail->retry_ms < RETRY_MAX_MS ? tail->retry_ms : RETRY_MAX_MS;
    }
    return true;
}

static bool run_tail(struct invocation *invocation, struct error *error)
{
    const struct tail_options *options = invocation->options;
    const char *group = invocation->operands[0];
    struct tail tail = {
        .options = options,
        .finder = {.admin.settings = invocation->settings, .group = group},
        .printer = {.group = group, .bookmark = options->cursor},
        .from = options->from,
    };
    if (options->after && options->from != TAIL_FROM_WINDOW)
        return error_set(error, ERROR_INVALID, "give --after or --from, not both");
    if (options->after &&
        !key_from_text(&tail.printer.last, KEY_STRING, options->after, strlen(options->after)))
        return error_set(error, ERROR_INVALID, "--after is longer than %d bytes", LIMIT_KEY_BYTES);
    if (options->cursor && !bookmark_load(options->cursor, group, &tail.printer.last, error))
        return false;
    if (!api_client_open(&tail.api, invocation->settings, error))
        return false;
    printer_catch_signals();
    bool done = follow(&tail, error);
    admin_close(&tail.finder.admin);
    api_client_close(&tail.api);
    return done;
}

const struct command command_tail = {
    .name = "tail",
    .operands = "GROUP",
    .summary = "print the group's output across takeovers",
    .description = "Finds the leader through the database, and follows it when it changes. In a "
                   "group with a key, each tuple is printed once and in order; where some may be "
                   "missing, tail names the gap and exits with 1.",
    .example = "pgbaton tail orders --cursor orders.cursor >> orders.ndjson",
    .rank = 40,
    .min_operands = 1,
    .max_operands = 1,
    .topics = SETTINGS_DATABASE | SETTINGS_CLIENT | SETTINGS_LOG,
    .flags = flags,
    .options_size = sizeof(struct tail_options),
    .run = run_tail,
};
