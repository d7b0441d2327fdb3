/* One group's tuples on one node: producers (producer.h) add them and cursors (cursor.h) read
 * them. The output is what consumers get while the node leads. It reads no clock and does no I/O.
 */
#pragma once

#include "stream/key.h"
#include "stream/memory_budget.h"
#include "stream/options.h"

struct stream_stats {
    uint64_t accepted; /* up to `consumers_cut_off`, these only ever rise */
    uint64_t accepted_bytes;
    uint64_t duplicates;
    uint64_t conflicts; /* the duplicates that had another line */
    uint64_t skipped;
    uint64_t dropped;         /* for lack of memory, while a replay or a consumer was owed them */
    uint64_t lost;            /* not put out, and perhaps held by no other node */
    uint64_t replay_gaps;     /* leaderships whose replay may have begun too late */
    uint64_t delivered_bytes; /* summed over consumers, without lossy ones */
    uint64_t consumers_cut_off;
    uint64_t held_tuples;
    size_t memory_bytes; /* what counts against `buffer` */
    size_t producers;
    size_t consumers;
    int64_t oldest_ms; /* when the oldest and the newest tuple held arrived, if there are any */
    int64_t newest_ms;
    struct key oldest_key; /* KEY_NONE if none is held */
    struct key newest_key;
};

/* Checks and copies `options`. `callbacks` must outlive the stream. */
struct stream *stream_new(struct memory_budget *budget, const struct stream_options *options,
                          const struct stream_callbacks *callbacks, void *user,
                          struct error *error);

/* Ends its cursors and fails its producers; their owners still close them. */
void stream_free(struct stream *stream);

/* After the first tuple, a change of `format`, `key` or `key-order` fails with ERROR_CONFLICT. */
bool stream_configure(struct stream *stream, const struct stream_options *options,
                      struct error *error);
const struct stream_options *stream_options(const struct stream *stream);
struct stream_stats stream_stats(const struct stream *stream);

/* Does what is due, and returns when to call again, or TIME_NEVER. */
int64_t stream_tick(struct stream *stream, int64_t now_ms);

/* Starts the output, after `mark` (or NULL) if that is usable, or else with the replay window. */
void stream_lead(struct stream *stream, const char *mark, int64_t now_ms);

/* Stops the output. A line that has been begun may still be finished. */
void stream_step_down(struct stream *stream, int64_t now_ms);

/* After stepping down: whether all that consumers took has left the process and, with a key, the
 * kernel too. The first is announced through tick_at(), but the second has to be polled. */
bool stream_is_flushed(const struct stream *stream);

/* After stepping down: writes the mark for the successor, if there is one to leave. */
bool stream_mark(const struct stream *stream, enum mark_verdict verdict,
                 char mark[static LIMIT_MARK_BYTES + 1]);

/* The age of the oldest tuple that the output still owes or that waits in the kernel, else 0. A
 * tuple that back-pressure may have held up is as old as the back-pressure. */
int64_t stream_behind_ms(const struct stream *stream, int64_t now_ms);

/* Whether a producer waits for memory. */
bool stream_holds_input(const struct stream *stream);

/* Whether this node would have anything to put out if it were elected now. */
bool stream_has_replay(const struct stream *stream);
