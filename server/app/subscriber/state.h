/* The data that the files of this folder share.
 *
 * Callbacks only keep what arrives, and wake the client. All else happens when the client peeks, so
 * it counts against the bound on that caller's work, and stops when the client stops reading. */
#pragma once

#include "app/consumer_kind.h"
#include "follow/follower.h"
#include "follow/line_buffer.h"

/* A subscriber takes no more once it holds this much. With libcurl's last piece, that is one write.
 */
#define SUBSCRIBER_BATCH_BYTES ((size_t)48 * 1024)

struct subscriber {
    struct consumer base;
    struct app *app;
    struct subscribers *subscribers; /* the app's */
    char group[LIMIT_NAME_BYTES + 1];
    struct cursor_request client; /* its flags and callbacks; the follower has its place */
    bool follows;
    struct follower *follower;
    struct link_member member;
    uv_timer_t timer;

    enum cursor_state state; /* SEEKING, IDLE or a final one; `lines` go before it */
    int64_t seeks_until_ms;
    struct error why; /* of a final state */
    struct key oldest_key;
    struct key newest_key;

    /* The follower has counted the first `ready` bytes as delivered; the client took `taken`. */
    struct line_buffer lines;
    size_t ready;
    size_t taken;
    int64_t peeked_ms;
    int64_t reserved_bytes; /* for a long line, or 0 */
    LIST_ENTRY(subscriber) holder_link;

    /* The present attempt: a consumer on this node, a call, or neither until `retry_ms`. */
    struct consumer *local;
    char after[LIMIT_KEY_BYTES + 1]; /* for `local` */
    struct http_call *call;
    bool call_is_paused;
    bool call_has_ended;
    struct error call_error;   /* ERROR_NONE if its reply was whole */
    struct follow_reply reply; /* `local` fills it in too */
    bool streaming;
    int64_t heard_ms;
    int64_t seen_ms; /* see follower_on_delivered() */
    int64_t retry_ms;
    int64_t journal_asked_ms;
};
