/* What the files of this module share. A place in the log is the number of the next tuple. */
#pragma once

#include <sys/queue.h>

#include "base/clock.h"
#include "stream/cursor.h"
#include "stream/index.h"
#include "stream/producer.h"
#include "stream/scan.h"
#include "stream/stream.h"
#include "stream/tuples.h"

#define NO_PLACE UINT64_MAX
#define POOL_CLASSES 65
#define BOM "\xef\xbb\xbf"
#define BOM_SIZE (sizeof BOM - 1)

struct memory_budget {
    size_t limit_bytes;
    size_t used_bytes;
    uint64_t seed;
    window_function *classify;
    /* Streams by the bit length of their size, so that the largest are found without a search. */
    TAILQ_HEAD(stream_list, stream) classes[POOL_CLASSES];
};

struct producer {
    struct stream *stream; /* NULL once that has gone */
    LIST_ENTRY(producer) link;
    stream_wake *wake;
    void *user;
    struct producer_counts counts;
    bool waiting;       /* its last write found no room */
    bool asleep;        /* and it has not been woken since */
    bool discarding;    /* inside a skipped line that was too long */
    uint64_t next_copy; /* a resend repeats tuples in order, so its next line is probably this */
    char *partial;      /* the start of a line whose end has not come */
    size_t partial_size;
    size_t partial_capacity;
    struct shape *shape; /* NULL until it has sent a few lines */
    unsigned scans;      /* lines that have needed the scanner, since one did not */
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
    bool asleep;
    bool awaits_start; /* it goes no further until the start of the next output is known */
    bool from_oldest;  /* and then ignores that start, once */
    bool outlived;     /* it was reading the output when the last leadership ended */
    uint64_t place;
    size_t offset;    /* bytes taken of the tuple at `place` */
    uint64_t floor;   /* where it goes on, at the earliest, once the present line is finished */
    uint64_t given;   /* the place up to which tuples have left the process */
    uint64_t run_end; /* of the run last peeked, if `run_size` bytes complete it */
    size_t run_size;
    int64_t active_ms; /* when it last took something, or else opened */
    struct key after;  /* as text, until the type of the stream's keys is known */
};

/* The switch. */
struct output {
    bool leading;
    uint64_t start;      /* of this leadership's output */
    uint64_t replay_end; /* the end of the log at the election */
    int64_t started_ms;
    int64_t ended_ms;
    struct key *mark;     /* while it is awaited; `start` is then that of the window */
    bool consumed;        /* a consumer has come during this leadership */
    bool trusted;         /* `put_out` rests on a consumer or a mark, and can be passed on */
    uint64_t put_out;     /* how far consumers that are no longer here were given the output */
    uint64_t gone_place;  /* of a consumer that left while it was owed tuples, or NO_PLACE */
    int64_t gone_owed_ms; /* when the first of those arrived */
    int64_t gone_until_ms;
    int64_t backlog_since_ms; /* when back-pressure began, */
    int64_t backlog_until_ms; /* and a period after it last held input up */
};

struct stream {
    struct memory_budget *pool;
    const struct stream_callbacks *host;
    void *user;
    struct stream_options options;
    struct scan_path path;
    struct tuples tuples;
    struct index index;
    struct output output;
    LIST_HEAD(, producer) producers;
    LIST_HEAD(, cursor) cursors;
    size_t seekers;

    TAILQ_ENTRY(stream) class_link;
    size_t class;
    size_t charged_bytes;
    int64_t held_since_ms;    /* since when room has been wanted that a consumer blocks */
    size_t ceiling_bytes;     /* a smaller group wants memory from this one, */
    int64_t ceiling_until_ms; /* until this time */
    bool starved;             /* this group is that smaller one */

    struct {
        uint64_t accepted_bytes;
        uint64_t duplicates;
        uint64_t skipped;
        uint64_t dropped;
        uint64_t delivered_bytes;
        uint64_t consumers_cut_off;
    } counts;
};

static inline uint64_t place_min(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t place_max(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

/* room.c: who gets memory */
void room_enter(struct stream *stream);
void room_leave(struct stream *stream);
size_t room_longest_line(const struct stream *stream);
/* Makes the log, and the index if it is used, ready for one more tuple. */
enum producer_result room_make(struct stream *stream, const struct tuple *tuple,
                               struct error *error);
int64_t room_tick(struct stream *stream, int64_t now_ms);

/* admit.c: what a line must be */
bool admit_scan(const struct stream *stream, const struct tuple *tuple, const char *limit,
                struct scan_result *scan, struct error *error);
enum producer_result admit_line(struct producer *producer, const struct tuple *tuple,
                                const struct scan_result *scan, struct error *error);
bool admit_uses_index(const struct stream *stream);

/* producer.c */
void producers_wake(struct stream *stream);

/* cursor.c */
bool cursor_reads_output(const struct cursor *cursor);
/* Whether the tuple at its place must be kept for it. */
bool cursor_is_owed(struct cursor *cursor);
void cursor_move(struct cursor *cursor, uint64_t place);
void cursor_wake(struct cursor *cursor);
void cursor_end(struct cursor *cursor, enum cursor_state state, const char *cause, int64_t now_ms);
void cursors_wake(struct stream *stream);

/* resume.c: finding keys */
enum resume_result {
    RESUME_FOUND,
    RESUME_NOT_YET,
    RESUME_MISSED,
};
/* The place after the tuple with exactly this key. */
enum resume_result resume_find(const struct stream *stream, const struct key *key, uint64_t *place);
bool resume_begin(struct cursor *cursor, const struct cursor_request *request, struct error *error);
void resume_seek(struct cursor *cursor, int64_t now_ms);
/* Looks again for every key that is awaited, and returns when the next wait runs out. */
int64_t resume_look(struct stream *stream, int64_t now_ms);

/* output.c: the switch */
void output_place_cursor(struct cursor *cursor, enum cursor_from from, int64_t now_ms);
void output_cursor_came(struct cursor *cursor);
void output_cursor_left(struct cursor *cursor, int64_t now_ms);
/* A producer has found no room, or has `waited` for it until now. */
void output_note_backlog(struct stream *stream, bool waited, int64_t now_ms);
int64_t output_look_for_mark(struct stream *stream, int64_t now_ms);
void output_give_up_mark(struct stream *stream, int64_t now_ms);
/* The first tuple that a replay, or a consumer that is not here, would still want. */
uint64_t output_wanted_from(const struct stream *stream, int64_t now_ms);

/* mark.c: the mark as text. Nodes of different versions exchange it. */
void mark_write(const struct key *key, bool old, char mark[static LIMIT_MARK_BYTES + 1]);
bool mark_read(struct key *key, bool *old, const char *mark);
