/* The data that the files of this module share. A place is the number of the next tuple to read. A
 * tuple is "given" once it has left the process, and "received" once it has left the kernel too. */
#pragma once

#include <sys/queue.h>

#include "base/clock.h"
#include "stream/fingerprint.h"
#include "stream/index.h"
#include "stream/options.h"
#include "stream/shape.h"
#include "stream/types.h"

#define NO_PLACE UINT64_MAX
#define SIZE_CLASSES 65

struct memory_budget {
    size_t limit_bytes;
    size_t used_bytes;
    uint64_t seed;
    /* Streams by the bit length of their size, so that the largest are found without a search. */
    TAILQ_HEAD(stream_list, stream) size_classes[SIZE_CLASSES];
};

struct producer {
    struct stream *stream; /* NULL once the stream is freed */
    LIST_ENTRY(producer) link;
    stream_wake *wake;
    void *user;
    struct producer_counts counts;
    bool waiting;            /* its last write found no space */
    bool wants_wake;         /* and it has not been woken since */
    bool discarding;         /* inside a skipped line that was too long */
    uint64_t next_duplicate; /* the tuple that a resend in order would repeat next */
    char *partial;           /* the start of a line whose end has not come */
    size_t partial_size;
    size_t partial_capacity;
    struct long_line *long_line; /* the present line, while it is dealt with on another thread */
    struct shape *shape;         /* NULL until it has sent a few lines */
    unsigned scans;              /* how many lines in a row have needed the scanner */
};

struct cursor {
    struct stream *stream; /* NULL once the cursor is in a final state */
    LIST_ENTRY(cursor) link;
    stream_wake *wake;
    cursor_queue_function *queue;
    void *user;
    enum cursor_port port;
    enum cursor_state state; /* IDLE while it is in service, whether or not there is data */
    const char *cause;       /* of a final state */
    bool lossy;
    bool resets;
    bool wants_wake;       /* its last peek found no data, and it has not been woken since */
    bool awaits_start;     /* it pauses until the start of the next output is known */
    bool from_oldest;      /* it asked for the oldest tuple, so that start does not move it */
    bool leadership_ended; /* the leadership whose output it was reading is over */
    uint64_t place;
    size_t offset;      /* bytes taken of the tuple at `place` */
    uint64_t min_place; /* it skips to here once its present line is finished */
    uint64_t given;     /* the place up to which tuples have left the process */
    uint64_t run_end;   /* the place after the run last peeked, which has `run_size` bytes */
    size_t run_size;
    int64_t active_ms;                  /* when it last took something, or else opened */
    struct key after;                   /* a string, until the type of the stream's keys is known */
    char digest[FINGERPRINT_LINE_SIZE]; /* these three as in its request; empty for none */
    int64_t digest_ms;
    char order[FINGERPRINT_ORDER_SIZE];
};

/* The output of the present leadership, or else of the last one. */
struct output {
    bool leading;
    uint64_t start;
    uint64_t replay_end; /* the tuples before this place were here when the output started */
    int64_t started_ms;
    int64_t ended_ms;
    struct key *mark; /* set while its tuple is awaited; `start` is then that of the window */
    char mark_order[FINGERPRINT_ORDER_SIZE];
    uint64_t reordered_end; /* before this place the last leader's feed had another order, or 0 */
    bool has_gap;           /* tuples may be missing before `start` */
    bool had_consumer;
    bool finishing; /* it goes on only up to `finish_end` */
    uint64_t finish_end;
    uint64_t left_behind; /* once finishing: the first tuple owed to a consumer that is gone */
    uint64_t delivered;   /* how far the output got, not counting the cursors that are still open */
    bool delivered_is_known; /* a consumer or a mark confirmed it, so a mark can be made of it */
    /* A consumer that leaves while it is owed tuples has a period in which to come back. */
    uint64_t departed_place;     /* the first of those tuples, or NO_PLACE */
    int64_t departed_arrived_ms; /* when that tuple arrived */
    int64_t departed_until_ms;
    int64_t backpressure_since_ms;
    int64_t backpressure_until_ms; /* a period after a producer last had to wait */
};

struct stream {
    struct memory_budget *budget;
    const struct stream_callbacks *callbacks;
    void *user;
    struct stream_options options;
    struct key_spec key_spec;
    struct tuples tuples;
    struct index index;
    struct output output;
    uint64_t committed; /* with a journal: the tuples before this one are in it */
    LIST_HEAD(, producer) producers;
    LIST_HEAD(, cursor) cursors;
    size_t waiting_producers;
    size_t seeking_cursors;

    TAILQ_ENTRY(stream) size_class_link;
    size_t size_class;
    size_t charged_bytes;
    int64_t blocked_since_ms; /* since when a consumer has prevented an eviction, or TIME_NEVER */
    size_t shrink_to_bytes;   /* a lower limit, set while a smaller stream waits for memory */
    int64_t shrink_until_ms;
    bool awaits_memory; /* it waits for a larger stream to shrink */

    uint64_t accepted_bytes; /* the rest are as in struct stream_stats */
    uint64_t duplicates;
    uint64_t conflicts;
    uint64_t skipped;
    uint64_t dropped;
    uint64_t lost;
    uint64_t replay_gaps;
    uint64_t delivered_bytes;
    uint64_t consumers_cut_off;
};
