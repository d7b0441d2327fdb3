/* One group's tuples on one node: a log that producers (producer.h) add to and consumers
 * (cursor.h) read, and the switch that decides what they get. It reads no clock and does no I/O. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "stream/key.h"
#include "stream/options.h"

struct memory_budget;
struct stream;

/* Says that a producer or cursor should try again. It runs inside a call on any stream of the
 * pool, so it must only take note: it may not call a function of this module. */
typedef void stream_wake(void *user);

/* What a stream needs from its surroundings. The same rule holds as for stream_wake. */
struct stream_callbacks {
    /* Whether the lease still allows output. Asked before every run, and for each batch of input.
     */
    bool (*leads)(void *user, int64_t now_ms);
    /* Whether no successor can have started yet, so that a begun line may be finished. */
    bool (*guards)(void *user, int64_t now_ms);
    /* When a leader was last seen keeping up, or TIME_LONG_AGO. */
    int64_t (*kept_up_ms)(void *user);
    void (*input)(void *user, int64_t now_ms);
    void (*skipped)(void *user, const struct error *why);
    /* Call stream_tick() at this time or before; also sent when tuples or consumers were lost. */
    void (*tick_at)(void *user, int64_t at_ms);
};

struct stream_stats {
    uint64_t accepted; /* these seven only ever rise */
    uint64_t accepted_bytes;
    uint64_t duplicates;
    uint64_t skipped;
    uint64_t dropped;         /* for lack of room, while a replay or a consumer was owed them */
    uint64_t delivered_bytes; /* summed over consumers, without onlookers */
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

/* The memory that a node's streams share. `seed` keeps producers from predicting hashes. */
struct memory_budget *memory_budget_new(size_t limit_bytes, uint64_t seed);
void memory_budget_free(struct memory_budget *pool); /* after its streams */
size_t memory_budget_used_bytes(const struct memory_budget *pool);

/* Checks and copies `options`. `host` must outlive the stream. */
struct stream *stream_new(struct memory_budget *pool, const struct stream_options *options,
                          const struct stream_callbacks *host, void *user, struct error *error);

/* Ends its cursors and fails its producers; their owners still close them. */
void stream_free(struct stream *stream);

/* Fails with ERROR_CONFLICT if `format`, `key` or `key-order` would change after the first tuple.
 */
bool stream_configure(struct stream *stream, const struct stream_options *options,
                      struct error *error);
const struct stream_options *stream_options(const struct stream *stream);
struct stream_stats stream_stats(const struct stream *stream);

/* The tuple `back` places before the newest, without its newline, or NULL. For a glance that holds
 * nobody up; the bytes last until the next call on any stream. */
const char *stream_recent(const struct stream *stream, uint64_t back, size_t *size);

/* Does what is due, and returns when to call again, or TIME_NEVER. */
int64_t stream_tick(struct stream *stream, int64_t now_ms);

/* Starts the output, after `mark` (or NULL) where that can be trusted, else with the window. */
void stream_lead(struct stream *stream, const char *mark, int64_t now_ms);

/* Stops the output. A line that has been begun may still be finished. */
void stream_step_down(struct stream *stream, int64_t now_ms);

/* After stepping down: whether all that consumers have taken has left the process, which asks the
 * host for a tick; and with a key also the kernel, which nothing announces. */
bool stream_is_flushed(const struct stream *stream);

/* After stepping down: writes the mark for the successor, if there is one to leave. */
bool stream_mark(const struct stream *stream, char mark[static LIMIT_MARK_BYTES + 1]);

/* The age of the oldest tuple that the output still owes or that waits in the kernel, else 0. A
 * tuple that back-pressure may have held up is as old as the back-pressure. */
int64_t stream_behind_ms(const struct stream *stream, int64_t now_ms);

/* Whether a producer waits for room. */
bool stream_holds_input(const struct stream *stream);

/* Whether this node would have anything to put out if it were elected now. */
bool stream_has_replay(const struct stream *stream);
