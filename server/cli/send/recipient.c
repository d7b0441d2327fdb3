#include "cli/send/recipient.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/check.h"
#include "base/clock.h"
#include "log/log.h"

#define PATIENCE_FIRST_MS 3000
#define PATIENCE_MAX_MS 60000
#define PAUSE_STEP_MS 100
#define PAUSE_MAX_MS 1000
#define CHECKS_PER_WAIT 4

void recipient_cancel(struct recipient *recipient)
{
    post_cancel(&recipient->post);
    post_cancel(&recipient->check);
}

void recipient_drop(struct recipient *recipient, const char *reason)
{
    recipient_cancel(recipient);
    recipient->is_dropped = recipient->lacks_lines = true;
    log_warn(
        "candidate dropped", LOG_TEXT("url", recipient->url),
        LOG_NUMBER("from_line", backlog_lines_before(recipient->backlog, recipient->place) + 1),
        LOG_TEXT("reason", reason));
}

static void on_failure(struct recipient *recipient, const struct error *why, bool is_final,
                       int64_t now_ms)
{
    if (is_final && !recipient->is_dropped)
        recipient_drop(recipient, why->text);
    else if (recipient->failures == 0 && !recipient->is_dropped)
        log_warn("cannot send; trying again", LOG_TEXT("url", recipient->url),
                 LOG_TEXT("reason", why->text));
    recipient->failure = *why;
    error_prefix(&recipient->failure, "%s", recipient->url);
    recipient->retry_ms =
        now_ms + time_min((int64_t)++recipient->failures * PAUSE_STEP_MS, PAUSE_MAX_MS);
    if (why->kind == ERROR_TIMEOUT)
        recipient->patience_ms = time_min(2 * recipient->patience_ms, PATIENCE_MAX_MS);
}

/* Returns whether another process has answered than the last time. One that restarted never answers
 * again, so if an earlier one does, the URL is that of a load balancer. */
static bool note_instance(struct recipient *recipient, uint64_t instance)
{
    uint64_t *seen = recipient->instances;
    if (instance == seen[0])
        return false;
    for (size_t i = 1; i < RECIPIENT_INSTANCES; i++)
        recipient->is_several_nodes |=
            instance != 0 && instance == seen[i] && !recipient->has_journal;
    memmove(seen + 1, seen, (RECIPIENT_INSTANCES - 1) * sizeof *seen);
    seen[0] = instance;
    return recipient->has_answered;
}

static void on_acknowledged(struct recipient *recipient, const struct post_result *result,
                            int64_t now_ms)
{
    recipient->has_journal = result->has_journal;
    bool has_restarted = note_instance(recipient, result->instance);
    bool is_fresh = has_restarted || !recipient->has_answered || recipient->has_journal;
    recipient->has_answered = true;
    if (recipient->is_several_nodes) {
        struct error why;
        error_set(&why, ERROR_REFUSED,
                  "several nodes answer at this URL, and without a journal each needs every line; "
                  "give --url for each node");
        on_failure(recipient, &why, true, now_ms);
        return;
    }
    if (has_restarted && !recipient->has_journal)
        log_warn("another process answers, which has only the lines from here on",
                 LOG_TEXT("url", recipient->url));
    if (recipient->is_dropped && !is_fresh) {
        if (!recipient->told_to_restart)
            log_warn("a dropped candidate answers, but is sent nothing until it is restarted",
                     LOG_TEXT("url", recipient->url));
        recipient->told_to_restart = true;
        recipient->retry_ms = now_ms + PAUSE_MAX_MS;
        return;
    }
    if (recipient->is_dropped || recipient->failures > 0)
        log_info("sending again", LOG_TEXT("url", recipient->url));
    if (recipient->is_dropped)
        recipient->place = recipient->backlog->first;
    else if (recipient->sent_size > 0)
        recipient->place = recipient->sent_from + recipient->sent_size;
    recipient->is_dropped = recipient->told_to_restart = false;
    recipient->lacks_lines &= !has_restarted;
    recipient->moved_ms = now_ms;
    recipient->failures = 0;
    recipient->patience_ms = PATIENCE_FIRST_MS;
}

/* It counts as the answer to an empty batch. The pause is for a load balancer with more nodes than
 * a recipient remembers. */
static void on_other_process(struct recipient *recipient, const struct post_result *result,
                             int64_t now_ms)
{
    recipient->sent_size = 0;
    recipient->retry_ms = now_ms + PAUSE_STEP_MS;
    on_acknowledged(recipient, result, now_ms);
}

/* The input ends there for every node, so that all have the same. `line` counts in the batch. */
static void on_bad_line(struct recipient *recipient, uint64_t line, struct error why)
{
    struct backlog *backlog = recipient->backlog;
    recipient->place = backlog_skip_lines(backlog, recipient->sent_from, line - 1);
    if (recipient->place >= backlog->end)
        return;
    error_prefix(&why, "%s refused line %" PRIu64, recipient->url,
                 backlog_lines_before(backlog, recipient->place) + 1);
    backlog_end_at(backlog, recipient->place, &why);
}

static void on_too_large(struct recipient *recipient, const struct error *why)
{
    uint64_t second_line = backlog_skip_lines(recipient->backlog, recipient->sent_from, 1);
    if (second_line - recipient->sent_from == recipient->sent_size)
        on_bad_line(recipient, 1, *why);
    else
        recipient->batch_bytes = recipient->sent_size / 2;
}

static void on_result(void *user, const struct post_result *result)
{
    struct recipient *recipient = user;
    int64_t now_ms = clock_now_ms();
    if (result->skipped > 0)
        log_warn("bad lines skipped", LOG_TEXT("url", recipient->url),
                 LOG_NUMBER("lines", result->skipped));
    /* After a first answer, a refusal may pass, as in a rotation of tokens. */
    bool is_final = result->outcome == POST_REFUSED && !recipient->has_answered;
    if (result->outcome == POST_ACKNOWLEDGED)
        on_acknowledged(recipient, result, now_ms);
    else if (result->outcome == POST_BAD_LINE && recipient->sent_size > 0)
        on_bad_line(recipient, result->bad_line, result->error);
    else if (result->outcome == POST_TOO_LARGE && recipient->sent_size > 0)
        on_too_large(recipient, &result->error);
    else if (result->outcome == POST_OTHER_PROCESS)
        on_other_process(recipient, result, now_ms);
    else
        on_failure(recipient, &result->error, is_final, now_ms);
    recipient->on_result(recipient);
}

void recipient_send_empty(struct recipient *recipient)
{
    recipient->sent_size = 0;
    post_start(&recipient->post, recipient->url, recipient->group, "", 0, 0,
               recipient->patience_ms);
}

void recipient_send_batch(struct recipient *recipient, int64_t wait_ms)
{
    recipient->sent_from = recipient->place;
    const char *lines = backlog_batch(recipient->backlog, recipient->place, recipient->batch_bytes,
                                      &recipient->sent_size);
    /* For a journal, another node can take the batch, and to send it twice is safe. */
    uint64_t instance = recipient->has_journal ? 0 : recipient->instances[0];
    int64_t timeout_ms =
        recipient->has_journal ? recipient->patience_ms : wait_ms + PATIENCE_MAX_MS;
    post_start(&recipient->post, recipient->url, recipient->group, lines, recipient->sent_size,
               instance, timeout_ms);
}

static void on_checked(void *user, const struct post_result *result)
{
    struct recipient *recipient = user;
    if (result->outcome != POST_ACKNOWLEDGED)
        return;
    recipient->answered_ms = clock_now_ms();
    if (result->lines_taken != recipient->lines_taken) {
        recipient->lines_taken = result->lines_taken;
        recipient->moved_ms = recipient->answered_ms;
    }
}

bool recipient_check_stuck(struct recipient *recipient, int64_t wait_ms, int64_t now_ms)
{
    bool is_held_up = recipient->post.call && recipient->sent_size > 0;
    if (is_held_up && !recipient->check.call &&
        now_ms - time_max(recipient->moved_ms, recipient->checked_ms) >=
            wait_ms / CHECKS_PER_WAIT) {
        recipient->checked_ms = now_ms;
        post_start(&recipient->check, recipient->url, recipient->group, "", 0,
                   recipient->instances[0], wait_ms);
    }
    return now_ms - time_max(recipient->moved_ms, recipient->answered_ms) >= wait_ms ||
           now_ms - recipient->moved_ms >= 2 * wait_ms;
}

struct recipient *recipient_new(struct http_client *client, const struct settings *settings,
                                const char *group, const char *url, struct backlog *backlog)
{
    struct recipient *recipient = check_alloc(malloc(sizeof *recipient));
    *recipient = (struct recipient){
        .url = check_alloc(strdup(url)),
        .group = group,
        .backlog = backlog,
        .post = {.client = client, .settings = settings, .on_result = on_result, .user = recipient},
        .check = {.client = client,
                  .settings = settings,
                  .on_result = on_checked,
                  .user = recipient},
        .checked_ms = TIME_LONG_AGO,
        .answered_ms = TIME_LONG_AGO,
        .place = backlog->first,
        .batch_bytes = LIMIT_SEND_BATCH_BYTES,
        .moved_ms = clock_now_ms(),
        .patience_ms = PATIENCE_FIRST_MS,
    };
    return recipient;
}

void recipient_free(struct recipient *recipient)
{
    recipient_cancel(recipient);
    free(recipient->url);
    free(recipient);
}
