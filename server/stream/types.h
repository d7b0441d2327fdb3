/* The types that both the public headers and state.h need. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

struct stream;

/* Says that a producer or cursor should try again. It can run inside a call on any stream that
 * shares the memory budget, so it must only take note, and not call into this module. */
typedef void stream_wake(void *user);

/* What a stream asks of its owner, and tells it. These must not call into this module either. */
struct stream_callbacks {
    /* Whether the lease still allows output. Asked at each peek and each write of input. */
    bool (*leads)(void *user, int64_t now_ms);
    /* Whether no successor can have started yet, so that a begun line may be finished. */
    bool (*guards)(void *user, int64_t now_ms);
    /* When a leader was last seen keeping up, or TIME_LONG_AGO. */
    int64_t (*kept_up_ms)(void *user);
    void (*input)(void *user, int64_t now_ms);
    void (*skipped)(void *user, const struct error *why);
    /* Call stream_tick() at this time or before; also sent when tuples or consumers were lost. */
    void (*tick_at)(void *user, int64_t at_ms);
    /* Takes the place of `leads` for the output after backlog_begin_finishing(). */
    bool (*may_finish)(void *user, int64_t now_ms);
    /* Fails once input could no longer be put out, because the node is leaving. */
    bool (*accepts)(void *user, int64_t now_ms, struct error *error);
    /* What `kept_up_ms` was when that epoch ended; TIME_NEVER for the present one. Sets `may_lack`
     * if a leader in between can have had tuples that came before this stream was opened. */
    int64_t (*kept_up_in_ms)(void *user, int64_t epoch, bool *may_lack);
    /* Runs `work` on another thread, and then `done` on this one, even if the stream has gone. */
    void (*offload)(void *user, void (*work)(void *job), void (*done)(void *job), void *job);
};

/* What a leader that steps down knows about the tuples that it did not put out. */
enum mark_verdict {
    VERDICT_OPEN,
    VERDICT_COVERED, /* there are none, or its successor holds them */
    VERDICT_LOST,
};

/* A mark that starts with this says that tuples may be missing before the replay. */
#define MARK_LOST "lost:"

enum producer_result {
    PRODUCER_OK,
    PRODUCER_FULL, /* no space: wait for the wake, then offer what was not taken again */
    /* The lines before stand, and the producer can only be closed. The error starts with "line N"
     * and is ERROR_INVALID, ERROR_CONFLICT (key order), ERROR_LIMIT (size) or ERROR_MEMORY; or it
     * is ERROR_NOT_FOUND or ERROR_UNAVAILABLE: the node has left the group, or is shutting down. */
    PRODUCER_FAILED,
};

struct producer_counts {
    uint64_t accepted;
    uint64_t duplicates;
    uint64_t conflicts; /* the duplicates that had another line */
    uint64_t skipped;
    uint64_t line; /* the line being read, from 1; after a failure, the bad one */
};

enum cursor_port {
    CURSOR_TUPLES,          /* the output of the present leadership; ends with it */
    CURSOR_OUT,             /* the output of every leadership of this node; silent in between */
    CURSOR_WHEN_LEADER,     /* the tuples that arrive while this node leads */
    CURSOR_WHEN_NOT_LEADER, /* and those that arrive while it does not */
};

enum cursor_from {
    CURSOR_FROM_DEFAULT, /* the last period of the output; on a WHEN port, now */
    CURSOR_FROM_NOW,
    CURSOR_FROM_OLDEST,
};

/* What has left the process and still waits in this machine's kernel, in a pipe or a socket. */
struct cursor_queue {
    size_t bytes;
    bool abandoned; /* its reader has gone */
};

/* Asked at each heartbeat, when the cursor ends, and while the node steps down. */
typedef struct cursor_queue cursor_queue_function(void *user);

struct cursor_request {
    enum cursor_port port;
    enum cursor_from from;
    const char *after; /* a key as text, or NULL; CURSOR_TUPLES only; overrides `from` */
    size_t after_size;
    /* Optional with `after`: what stream/fingerprint.h made of its line and of the keys before it.
     * The line is compared only if this stream's first tuple came after `digest_ms`. */
    const char *digest;
    int64_t digest_ms;
    const char *order;
    /* Without `after`, an epoch other than 0 resumes a consumer that last read in it. In the
     * present epoch, that is at `position`; see cursor_position(). CURSOR_TUPLES only; overrides
     * `from`. */
    int64_t epoch;
    uint64_t position;
    bool lossy;  /* no tuple is kept for it, so it slows nobody and skips what it misses */
    bool resets; /* cutting it off also loses what has left the process and is still on its way */
    stream_wake *wake; /* after IDLE or SEEKING when there is news, and whenever the cursor ends */
    cursor_queue_function *queue; /* or NULL */
    void *user;
};

/* The states from ENDED on are final. */
enum cursor_state {
    CURSOR_DATA,
    CURSOR_IDLE,    /* nothing to write now */
    CURSOR_SEEKING, /* `after` has not arrived yet, so hold the reply back */
    CURSOR_ENDED,   /* cleanly, after a whole line: the leadership ended, or the node left */
    CURSOR_CUT_OFF, /* too slow, or ended inside a line: close so that the consumer can tell */
    CURSOR_GAP,     /* tuples may be missing where it asked to resume */
    CURSOR_AHEAD,   /* `after` did not arrive within the period */
};
