#include <inttypes.h>
#include <signal.h>

#include "base/check.h"
#include "base/clock.h"
#include "cli/command.h"
#include "cli/send/candidates.h"
#include "log/log.h"

#define TICK_MS 100

struct send_options {
    struct text_list urls;
    int64_t backlog_bytes;
    int64_t consumer_timeout_ms;
    int64_t timeout_ms;
};

static const struct setting flags[] = {
    {.name = "url",
     .kind = SETTING_LIST,
     .offset = offsetof(struct send_options, urls),
     .placeholder = "URL",
     .check = address_check_url,
     .help = "send to this node, with no database"},
    {.name = "backlog",
     .kind = SETTING_SIZE,
     .offset = offsetof(struct send_options, backlog_bytes),
     .fallback = "64MiB",
     .min = STREAM_BUFFER_MIN_BYTES,
     .help = "most input to keep for a candidate that lags"},
    {.name = "consumer-timeout",
     .kind = SETTING_DURATION,
     .offset = offsetof(struct send_options, consumer_timeout_ms),
     .min = 1,
     .max = LIMIT_WAIT_MAX_MS,
     .help = "drop a candidate that takes nothing for this long (default the group's)"},
    {.name = "timeout",
     .kind = SETTING_DURATION,
     .offset = offsetof(struct send_options, timeout_ms),
     .fallback = "5m",
     .min = 1,
     .may_be_off = true,
     .help = "give up when no node has acknowledged anything for this long"},
    {0},
};

struct sender {
    const struct send_options *options;
    uv_loop_t loop;
    uv_timer_t tick;
    uv_signal_t signals[2];
    struct backlog backlog;
    struct recipients recipients;
    struct candidates candidates;
    uint64_t acknowledged; /* as of `progress_ms` */
    int64_t progress_ms;
    bool is_done;
    struct error failure; /* or ERROR_NONE */
};

/* Sets `failure`, if there is one. */
static bool has_ended(struct sender *sender, int64_t now_ms)
{
    const struct backlog *backlog = &sender->backlog;
    const struct recipients *recipients = &sender->recipients;
    if (recipients->acknowledged != sender->acknowledged || recipients_are_served(recipients))
        sender->progress_ms = now_ms;
    sender->acknowledged = recipients->acknowledged;
    bool is_late = sender->options->timeout_ms > 0 && recipients->acknowledged < backlog->end &&
                   now_ms - sender->progress_ms >= sender->options->timeout_ms;

    if (sender->candidates.failure.kind != ERROR_NONE)
        sender->failure = sender->candidates.failure;
    else if (is_late || recipients_are_all_dropped(recipients))
        error_set(&sender->failure, ERROR_UNAVAILABLE,
                  "no node has acknowledged the input from line %" PRIu64 " on: %s",
                  backlog_lines_before(backlog, recipients->acknowledged) + 1,
                  recipients->last_failure.text[0] ? recipients->last_failure.text
                                                   : "none answers");
    else if (!backlog->has_ended || !recipients_are_served(recipients))
        return false;
    else if (backlog->failure.kind != ERROR_NONE)
        sender->failure = backlog->failure;
    else if (recipients_check_complete(recipients, &sender->failure))
        log_info("all acknowledged",
                 LOG_NUMBER("lines", backlog_lines_before(backlog, backlog->end)));
    return true;
}

static void step(void *user)
{
    struct sender *sender = user;
    int64_t now_ms = clock_now_ms();
    if (sender->is_done)
        return;
    /* The first step makes room for reading, and the second sends what was read. */
    recipients_step(&sender->recipients, now_ms);
    backlog_read(&sender->backlog,
                 sender->recipients.acknowledged + (uint64_t)2 * LIMIT_SEND_BATCH_BYTES);
    recipients_step(&sender->recipients, now_ms);
    sender->is_done = has_ended(sender, now_ms);
    if (sender->is_done)
        uv_stop(&sender->loop);
    else if (sender->options->urls.count == 0)
        candidates_step(&sender->candidates, &sender->loop, now_ms);
}

static void on_tick(uv_timer_t *timer)
{
    step(timer->data);
}

/* Sends the whole lines that it has read. A second signal ends the process. */
static void on_signal(uv_signal_t *handle, int number)
{
    struct sender *sender = handle->data;
    (void)number;
    backlog_stop(&sender->backlog);
    for (size_t i = 0; i < COUNT_OF(sender->signals); i++)
        uv_signal_stop(&sender->signals[i]);
    step(sender);
}

static void run_loop(struct sender *sender)
{
    CHECK(uv_timer_init(&sender->loop, &sender->tick) == 0);
    sender->tick.data = sender;
    CHECK(uv_timer_start(&sender->tick, on_tick, 0, TICK_MS) == 0);
    for (size_t i = 0; i < COUNT_OF(sender->signals); i++) {
        CHECK(uv_signal_init(&sender->loop, &sender->signals[i]) == 0);
        sender->signals[i].data = sender;
        CHECK(uv_signal_start(&sender->signals[i], on_signal, i == 0 ? SIGTERM : SIGINT) == 0);
    }
    uv_run(&sender->loop, UV_RUN_DEFAULT);
    uv_close((uv_handle_t *)&sender->tick, NULL);
    for (size_t i = 0; i < COUNT_OF(sender->signals); i++)
        uv_close((uv_handle_t *)&sender->signals[i], NULL);
}

static bool run_send(struct invocation *invocation, struct error *error)
{
    const struct send_options *options = invocation->options;
    const struct settings *settings = invocation->settings;
    const char *group = invocation->operands[0];
    struct sender sender = {.options = options, .progress_ms = clock_now_ms()};
    CHECK(uv_loop_init(&sender.loop) == 0);
    sender.recipients = (struct recipients){
        .settings = settings,
        .group = group,
        .client = http_client_new(&sender.loop, settings->tls_ca),
        .backlog = &sender.backlog,
        .drop_after_ms = options->consumer_timeout_ms
                             ? options->consumer_timeout_ms
                             : settings_group(settings, group)->stream.consumer_timeout_ms,
        .on_change = step,
        .user = &sender,
    };
    sender.candidates = (struct candidates){.admin.settings = settings,
                                            .recipients = &sender.recipients,
                                            .sets_drop_time = options->consumer_timeout_ms == 0};
    if (backlog_open(&sender.backlog, &sender.loop, (size_t)options->backlog_bytes, step, &sender,
                     &sender.failure)) {
        for (size_t i = 0; i < options->urls.count; i++)
            recipients_list(&sender.recipients, options->urls.items[i], sender.progress_ms);
        run_loop(&sender);
    }
    recipients_stop(&sender.recipients);
    http_client_free(sender.recipients.client);
    backlog_close(&sender.backlog);
    /* This also waits for a question to the database that is under way. */
    uv_run(&sender.loop, UV_RUN_DEFAULT);
    CHECK(uv_loop_close(&sender.loop) == 0);
    candidates_close(&sender.candidates);
    recipients_free(&sender.recipients);
    *error = sender.failure;
    return error->kind == ERROR_NONE;
}

const struct command command_send = {
    .name = "send",
    .operands = "GROUP",
    .summary = "copy standard input to the group's journal, or to every candidate",
    .description = "Finds the candidates through the database, and follows them as they come and "
                   "go. It sends again what was not acknowledged, and exits with 0 only if every "
                   "line was: by the journal or, without one, by every candidate.",
    .example = "feed | pgbaton send orders",
    .rank = 35,
    .min_operands = 1,
    .max_operands = 1,
    .topics = SETTINGS_DATABASE | SETTINGS_CLIENT | SETTINGS_LOG,
    .flags = flags,
    .options_size = sizeof(struct send_options),
    .run = run_send,
};
