#include "sink/sink.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "app/admin.h"
#include "base/clock.h"
#include "base/limits.h"
#include "base/text.h"
#include "cli/admin/print.h"
#include "cli/command.h"
#include "log/log.h"

#define REDRAW_MS 200
#define STOP_WAIT_S 2

enum on_bad_tuple {
    ON_BAD_TUPLE_FAIL,
    ON_BAD_TUPLE_SKIP,
};

struct options {
    char *into;
    char *sql;
    char *consumer;
    enum on_bad_tuple on_bad_tuple;
    bool skip_gaps;
    bool until_empty;
    char *forget;
};

static bool check_consumer(const char *name, struct error *error)
{
    return text_check_label("a consumer's name", name, LIMIT_NAME_BYTES, error);
}

static const struct setting flags[] = {
    {.name = "into",
     .kind = SETTING_TEXT,
     .offset = offsetof(struct options, into),
     .placeholder = "TABLE",
     .min = 1,
     .help = "put each field into the column of the same name"},
    {.name = "sql",
     .kind = SETTING_TEXT,
     .offset = offsetof(struct options, sql),
     .placeholder = "STATEMENT",
     .min = 1,
     .help = "run this for each batch; it reads tuples (position, key, line, tuple jsonb)"},
    {.name = "consumer",
     .kind = SETTING_TEXT,
     .offset = offsetof(struct options, consumer),
     .placeholder = "NAME",
     .min = 1,
     .check = check_consumer,
     .help = "the name that its position is kept under; by default the table's"},
    {.name = "on-bad-tuple",
     .kind = SETTING_CHOICE,
     .offset = offsetof(struct options, on_bad_tuple),
     .choices = (const char *const[]){"fail", "skip", NULL},
     .fallback = "fail",
     .help = "what to do with a tuple whose values the table refuses"},
    {.name = "skip-gaps",
     .kind = SETTING_SWITCH,
     .offset = offsetof(struct options, skip_gaps),
     .help = "on a gap, say so and go on with the oldest tuple held"},
    {.name = "until-empty",
     .kind = SETTING_SWITCH,
     .offset = offsetof(struct options, until_empty),
     .help = "exit once the journal has nothing more"},
    {.name = "forget",
     .kind = SETTING_TEXT,
     .offset = offsetof(struct options, forget),
     .placeholder = "NAME",
     .min = 1,
     .check = check_consumer,
     .help = "only remove this consumer, which is no longer used"},
    {0},
};

static volatile sig_atomic_t stop_wanted;

/* A batch commits whole or not at all, so one that takes long need not be waited for. */
static void on_signal(int number)
{
    if (number == SIGALRM || stop_wanted)
        _exit(0);
    stop_wanted = 1;
    alarm(STOP_WAIT_S);
}

struct progress_line {
    int64_t drawn_ms;
    int64_t delivered; /* at that time */
};

/* The cursor goes back to the start, so the next line of the log, which is longer, replaces it. */
static void draw_progress(void *user, const struct sink_progress *progress)
{
    struct progress_line *line = user;
    int64_t elapsed_ms = clock_now_ms() - line->drawn_ms;
    if (elapsed_ms < REDRAW_MS)
        return;
    log_flush();
    (void)fprintf(stderr, "%" PRId64 " delivered, %" PRId64 "/s, %" PRId64 " to go\033[K\r",
                  progress->delivered, (progress->delivered - line->delivered) * 1000 / elapsed_ms,
                  progress->lag);
    *line = (struct progress_line){line->drawn_ms + elapsed_ms, progress->delivered};
}

static bool forget(const struct invocation *invocation, const char *consumer, struct error *error)
{
    struct admin admin = {.settings = invocation->settings};
    cJSON *reply =
        admin_run(&admin, operation_remove_consumer(invocation->operands[0], consumer), error);
    admin_close(&admin);
    if (!reply)
        return false;
    print_line("consumer %s is removed", consumer);
    cJSON_Delete(reply);
    return true;
}

static bool run_sink(struct invocation *invocation, struct error *error)
{
    const struct options *options = invocation->options;
    if (!!options->into + !!options->sql + !!options->forget != 1)
        return error_set(error, ERROR_INVALID, "give one of --into, --sql and --forget");
    if (options->sql && !options->consumer)
        return error_set(error, ERROR_INVALID,
                         "--sql needs --consumer, the name that its position is kept under");
    if (options->forget)
        return forget(invocation, options->forget, error);

    /* The statement may come straight from a file: --sql "$(cat upsert.sql)". */
    const char *sql = options->sql;
    if (sql && strncmp(sql, TEXT_BOM, strlen(TEXT_BOM)) == 0)
        sql += strlen(TEXT_BOM);
    bool on_terminal = isatty(STDERR_FILENO) && invocation->settings->log_format == LOG_FORMAT_TEXT;
    struct progress_line line = {.drawn_ms = clock_now_ms()};
    struct sink_config config = {
        .store = settings_store(invocation->settings),
        .group = invocation->operands[0],
        .into = options->into ? text_trim(options->into) : NULL,
        .sql = sql,
        .consumer = options->consumer,
        .skip_bad_tuples = options->on_bad_tuple == ON_BAD_TUPLE_SKIP,
        .skip_gaps = options->skip_gaps,
        .until_empty = options->until_empty,
        .stop_wanted = &stop_wanted,
        .on_progress = on_terminal ? draw_progress : NULL,
        .user = &line,
    };
    struct sigaction action = {.sa_handler = on_signal};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    sigaction(SIGALRM, &action, NULL);
    return sink_run(&config, error);
}

const struct command command_sink = {
    .name = "sink",
    .operands = "GROUP",
    .summary = "put each tuple of the group's journal into a table, once",
    .description = "The rows and the sink's position commit together, so the table needs no unique "
                   "index. Run two with the same consumer, and either can fail. It needs only the "
                   "database, and waits out an outage.",
    .example =
        "pgbaton sink orders --into orders\n"
        "pgbaton sink orders --consumer raw --sql 'INSERT INTO raw SELECT tuple FROM tuples'",
    .rank = 45,
    .min_operands = 1,
    .max_operands = 1,
    .topics = SETTINGS_DATABASE | SETTINGS_LOG,
    .flags = flags,
    .options_size = sizeof(struct options),
    .run = run_sink,
};
