#include "cli/send/recipients.h"

#include <stdlib.h>
#include <string.h>

#include "base/check.h"
#include "base/clock.h"
#include "cli/send/recipient.h"

/* How long a recipient is remembered after it was dropped and has left. */
#define FORGET_MS 3600000

void recipients_stop(struct recipients *recipients)
{
    struct recipient *recipient = NULL;
    LIST_FOREACH (recipient, &recipients->all, link)
        recipient_cancel(recipient);
}

void recipients_free(struct recipients *recipients)
{
    for (struct recipient *recipient = LIST_FIRST(&recipients->all), *next = NULL; recipient;
         recipient = next) {
        next = LIST_NEXT(recipient, link);
        recipient_free(recipient);
    }
}

void recipients_unlist_all(struct recipients *recipients)
{
    struct recipient *recipient = NULL;
    LIST_FOREACH (recipient, &recipients->all, link)
        recipient->is_listed = false;
}

static void on_result(struct recipient *recipient)
{
    struct recipients *recipients = recipient->user;
    if (recipient->place > recipients->acknowledged)
        recipients->acknowledged = recipient->place;
    if (recipient->has_journal) {
        recipients->has_journal = true;
        if (recipient->place > recipients->journal_place)
            recipients->journal_place = recipient->place;
    }
    if (recipient->failures > 0)
        recipients->last_failure = recipient->failure;
    recipients->on_change(recipients->user);
}

void recipients_list(struct recipients *recipients, const char *url, int64_t now_ms)
{
    struct recipient *recipient = LIST_FIRST(&recipients->all);
    while (recipient && strcmp(recipient->url, url) != 0)
        recipient = LIST_NEXT(recipient, link);
    if (!recipient) {
        recipient = recipient_new(recipients->client, recipients->settings, recipients->group, url,
                                  recipients->backlog);
        recipient->on_result = on_result;
        recipient->user = recipients;
        LIST_INSERT_HEAD(&recipients->all, recipient, link);
    }
    recipient->is_listed = true;
    recipient->listed_ms = now_ms;
}

/* One that has never answered is taken to be like those that have. */
static bool shares_journal(const struct recipients *recipients, const struct recipient *recipient)
{
    return recipient->has_answered ? recipient->has_journal : recipients->has_journal;
}

/* Of the recipients that write the journal, the one that has failed least; NULL while one is at it.
 */
static struct recipient *choose_writer(const struct recipients *recipients, int64_t now_ms)
{
    struct recipient *best = NULL;
    struct recipient *recipient = NULL;
    LIST_FOREACH (recipient, &recipients->all, link) {
        if (!recipient->has_journal || recipient->is_dropped)
            continue;
        if (recipient->post.call)
            return NULL;
        if (now_ms >= recipient->retry_ms && (!best || recipient->failures < best->failures))
            best = recipient;
    }
    return best;
}

static void step_recipient(struct recipients *recipients, struct recipient *recipient,
                           bool is_writer, int64_t now_ms)
{
    bool shares = shares_journal(recipients, recipient);
    if (shares && recipient->place < recipients->journal_place)
        recipient->place = recipients->journal_place;
    if (shares || recipient->place >= recipients->backlog->end)
        recipient->moved_ms = now_ms;
    /* It is dropped only while another node shows that the lines can be taken. */
    if (!recipient->is_dropped &&
        recipient_check_stuck(recipient, recipients->drop_after_ms, now_ms) &&
        recipient->place < recipients->acknowledged)
        recipient_drop(recipient, "it has taken nothing for consumer-timeout");

    if (recipient->post.call || now_ms < recipient->retry_ms)
        return;
    if (recipient->is_dropped ? recipient->is_listed : !recipient->has_answered)
        recipient_send_empty(recipient);
    else if (!recipient->is_dropped && recipient->place < recipients->backlog->end &&
             (is_writer || !shares))
        recipient_send_batch(recipient, recipients->drop_after_ms);
}

void recipients_step(struct recipients *recipients, int64_t now_ms)
{
    const struct recipient *writer = choose_writer(recipients, now_ms);
    uint64_t needed = recipients->acknowledged < recipients->backlog->end
                          ? recipients->acknowledged
                          : recipients->backlog->end;
    for (struct recipient *recipient = LIST_FIRST(&recipients->all), *next = NULL; recipient;
         recipient = next) {
        next = LIST_NEXT(recipient, link);
        step_recipient(recipients, recipient, recipient == writer, now_ms);
        if (!recipient->is_dropped && recipient->place < needed)
            needed = recipient->place;
        bool is_spare = recipient->is_dropped || shares_journal(recipients, recipient);
        if (is_spare && !recipient->is_listed && !recipient->post.call &&
            now_ms - recipient->listed_ms > FORGET_MS) {
            LIST_REMOVE(recipient, link);
            recipient_free(recipient);
        }
    }
    backlog_release(recipients->backlog, needed);
}

bool recipients_are_served(const struct recipients *recipients)
{
    const struct recipient *recipient = NULL;
    LIST_FOREACH (recipient, &recipients->all, link)
        if (recipient->is_listed && !recipient->is_dropped &&
            recipient->place < recipients->backlog->end)
            return false;
    return recipients->acknowledged >= recipients->backlog->end;
}

bool recipients_are_all_dropped(const struct recipients *recipients)
{
    const struct recipient *recipient = NULL;
    LIST_FOREACH (recipient, &recipients->all, link)
        if (!recipient->is_dropped)
            return false;
    return !LIST_EMPTY(&recipients->all);
}

bool recipients_check_complete(const struct recipients *recipients, struct error *error)
{
    const struct recipient *recipient = NULL;
    LIST_FOREACH (recipient, &recipients->all, link)
        if (recipient->is_listed && recipient->lacks_lines &&
            !shares_journal(recipients, recipient))
            return error_set(error, ERROR_UNAVAILABLE, "%s was dropped, and lacks some lines",
                             recipient->url);
    return true;
}
