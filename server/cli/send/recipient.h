/* One node that `send` feeds: how far it has got, and what its replies change. recipients.h decides
 * what it is sent. */
#pragma once

#include <sys/queue.h>

#include "cli/send/backlog.h"
#include "cli/send/post.h"

#define RECIPIENT_INSTANCES 16

struct recipient {
    /* The owner's. */
    void (*on_result)(struct recipient *recipient);
    void *user;
    LIST_ENTRY(recipient) link;
    bool is_listed;
    int64_t listed_ms;

    char *url;
    const char *group;
    struct backlog *backlog;
    struct post post;
    uint64_t place;   /* it has acknowledged what comes before */
    int64_t moved_ms; /* when it last took lines, or had no need to */
    uint64_t sent_from;
    size_t sent_size;
    size_t batch_bytes; /* the most to send at once, unless a line is longer */

    /* An empty batch beside one that is held up, to see whether the node takes any lines. */
    struct post check;
    int64_t checked_ms;  /* when the last was sent */
    int64_t answered_ms; /* when the last was answered */
    uint64_t lines_taken;

    bool has_answered;
    bool has_journal;
    uint64_t instances[RECIPIENT_INSTANCES]; /* the processes that have answered, newest first */
    bool is_dropped;
    bool told_to_restart;
    bool lacks_lines;
    bool is_several_nodes;

    int failures; /* in a row */
    struct error failure;
    int64_t retry_ms;
    int64_t patience_ms; /* for a reply that should come at once */
};

/* It starts at the oldest line of the backlog. `group` must outlive it. */
struct recipient *recipient_new(struct http_client *client, const struct settings *settings,
                                const char *group, const char *url, struct backlog *backlog);
void recipient_free(struct recipient *recipient);

/* These need a recipient with no post under way. Back-pressure may hold a batch for `wait_ms`. */
void recipient_send_empty(struct recipient *recipient);
void recipient_send_batch(struct recipient *recipient, int64_t wait_ms);

/* Whether it has taken nothing for `wait_ms`. One that still answers gets twice that, since it may
 * wait just as long for a consumer of its own. Call it often, for it also does the asking. */
bool recipient_check_stuck(struct recipient *recipient, int64_t wait_ms, int64_t now_ms);

/* Cancels what is under way. */
void recipient_cancel(struct recipient *recipient);

/* Stops feeding it, and says so. */
void recipient_drop(struct recipient *recipient, const char *reason);
