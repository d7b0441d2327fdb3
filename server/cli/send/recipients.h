/* The nodes that `send` feeds, each at its own pace.
 *
 * A recipient first gets an empty batch, whose reply says whether it writes a journal. Those that
 * do share one place in the input, and only one of them is sent each batch. Every other gets all.
 *
 * No node is ever given a feed with a hole, which it could not notice and would put out if it came
 * to lead. So a recipient that has been dropped is fed again only once its process has restarted.
 */
#pragma once

#include <sys/queue.h>

#include "cli/send/backlog.h"
#include "client/http_client.h"
#include "settings/settings.h"

/* Set the first part, and leave the rest zero. */
struct recipients {
    const struct settings *settings;
    const char *group;
    struct http_client *client;
    struct backlog *backlog;
    int64_t drop_after_ms;
    void (*on_change)(void *user); /* should call recipients_step() */
    void *user;

    uint64_t acknowledged; /* by at least one node */
    struct error last_failure;

    /* For recipients.c only. */
    LIST_HEAD(, recipient) all;
    bool has_journal;
    uint64_t journal_place;
};

/* Cancels what is under way. */
void recipients_stop(struct recipients *recipients);
void recipients_free(struct recipients *recipients);

/* To replace the list of candidates, call the first, and then the second for each. A recipient that
 * is no longer listed may come back, so it is fed until it falls behind; but nothing waits for it.
 */
void recipients_unlist_all(struct recipients *recipients);
void recipients_list(struct recipients *recipients, const char *url, int64_t now_ms);

/* Drops those that are stuck, sends what is due, and releases from the backlog what all have. */
void recipients_step(struct recipients *recipients, int64_t now_ms);

/* Whether each that is listed has all of the backlog or was dropped, and some node has it. */
bool recipients_are_served(const struct recipients *recipients);

/* Whether there are some, and all have been dropped. */
bool recipients_are_all_dropped(const struct recipients *recipients);

/* Fails if one that is listed was dropped, and has not restarted since. */
bool recipients_check_complete(const struct recipients *recipients, struct error *error);
