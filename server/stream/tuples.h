/* The tuples held, numbered in order of arrival, in blocks that leave oldest first. A block holds
 * whole lines back to back, so that a run of them goes out without a copy. The caller decides when
 * blocks come and go. All zero is empty. */
#pragma once

#include "stream/key.h"

struct tuples {
    struct ring_slot *ring;
    size_t ring_size; /* a power of two */
    size_t ring_start;
    size_t block_count;
    struct block *newest; /* the last in the ring, or NULL */
    size_t bytes;
    uint64_t first; /* the tuples held are first <= number < end */
    uint64_t end;
    enum key_type key_type;  /* set by the first tuple, and by tuples_compare_as_text() */
    size_t key_bytes;        /* what a new block sets aside for a copy of each key, or 0 */
    struct key *dropped_key; /* of tuple `first` - 1, or NULL; most groups never need the space */
    int64_t dropped_ms;      /* when that one arrived */
    int64_t began_ms;        /* and when tuple 0 did */
};

struct tuple {
    const char *line; /* followed by a newline */
    size_t size;
    int64_t arrived_ms;
    bool led;      /* this node led when it arrived */
    bool prepared; /* by tuples_prepare() */
};

/* A tuple's key, and where it is written in the line, unless it is to be copied. */
struct tuple_key {
    struct key value;
    size_t offset;
    size_t size;
};

void tuples_free(struct tuples *tuples);

/* The size of the smallest block that holds a line of `size` bytes. */
size_t tuples_block_bytes(size_t size);

/* A good size for the next block. Blocks start small and grow with the total, up to `most_bytes`
 * unless the line needs more. */
size_t tuples_next_block_bytes(const struct tuples *tuples, size_t size, size_t most_bytes);

/* From now on keys are copied, and may have this size. Space for them never shrinks, so that only a
 * few blocks ever end early for a longer key. */
void tuples_reserve_key(struct tuples *tuples, size_t size);

/* From now on the copied keys count as strings that hold their text. */
void tuples_compare_as_text(struct tuples *tuples);

/* Whether the newest block can take this tuple. */
bool tuples_fit(const struct tuples *tuples, const struct tuple *tuple);

/* Moves a line that needs a block of its own into one, so that appending it copies nothing. This is
 * safe on any thread. Without memory the line becomes NULL. Discard it unless it is appended. */
void tuples_prepare(struct tuple *tuple);
void tuples_discard(const struct tuple *tuple);

/* Adds a block, to which `tuple` must be appended next. False without memory. */
bool tuples_grow(struct tuples *tuples, size_t block_bytes, const struct tuple *tuple);
void tuples_append(struct tuples *tuples, const struct tuple *tuple, const struct tuple_key *key);

/* The number after the last tuple of the oldest block, and dropping that block. */
uint64_t tuples_oldest_block_end(const struct tuples *tuples);
void tuples_drop_block(struct tuples *tuples);

/* These take the number of a tuple that is held. */
struct tuple tuples_get(const struct tuples *tuples, uint64_t number);
void tuples_key(const struct tuples *tuples, uint64_t number, struct key *key);

/* The end of the longest run from `number` that lies in one block and has at most `max_bytes`,
 * newlines included; but at least `number` + 1. */
uint64_t tuples_run_end(const struct tuples *tuples, uint64_t number, size_t max_bytes);

/* The tuple in which the `bytes` that precede tuple `number` begin, or else the first held. */
uint64_t tuples_back(const struct tuples *tuples, uint64_t number, size_t bytes);

/* The first tuple from `number` up to `end` whose `led` differs from the one given, or `end`. */
uint64_t tuples_skip_role(const struct tuples *tuples, uint64_t number, uint64_t end, bool led);

/* The first tuple held that arrived at `at_ms` or later, or `end`. */
uint64_t tuples_since(const struct tuples *tuples, int64_t at_ms);

/* Whether a tuple that arrived at `at_ms` or later has been dropped. */
bool tuples_dropped_since(const struct tuples *tuples, int64_t at_ms);

/* With rising keys: the first tuple held whose key is above `key`, or `end`. */
uint64_t tuples_above(const struct tuples *tuples, const struct key *key);

/* The key of the last tuple appended, held or not; KEY_NONE before the first. */
void tuples_last_key(const struct tuples *tuples, struct key *key);

/* Whether `key` is above that one. There must be one, of the same type. */
bool tuples_is_above_last(const struct tuples *tuples, const struct key *key);

static inline uint64_t place_min(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t place_max(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}
