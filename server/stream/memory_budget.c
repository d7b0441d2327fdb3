/* Who gets memory. A block is never dropped while a consumer is owed one of its tuples; whoever
 * needs the room waits, and a consumer that stalls meanwhile is cut off. When `memory` is used up,
 * blocks that nobody wants go first, and then those of the largest group. */
#include <stdlib.h>

#include "base/check.h"
#include "stream/internal.h"

#define BLOCK_MAX_BYTES 65536
#define BLOCKS_MIN 8        /* so that dropping a block leaves most of a small buffer */
#define LOOKS_PER_CLASS 16  /* bounds the search among many groups; the next one goes on */
#define STARVED_RETRY_MS 20 /* how often a group that waits for another's memory tries again */
#define CEILING_MS 1000

/* What dropping a stream's oldest block would cost. */
enum cost {
    COST_NOTHING,
    COST_REPLAY,
    COST_CONSUMER,
};

struct memory_budget *memory_budget_new(size_t limit_bytes, uint64_t seed)
{
    struct memory_budget *pool = check_alloc(calloc(1, sizeof *pool));
    pool->limit_bytes =
        limit_bytes > STREAM_BUFFER_MIN_BYTES ? limit_bytes : STREAM_BUFFER_MIN_BYTES;
    pool->seed = seed;
    pool->classify = window_fastest();
    for (size_t i = 0; i < POOL_CLASSES; i++)
        TAILQ_INIT(&pool->classes[i]);
    return pool;
}

void memory_budget_free(struct memory_budget *pool)
{
    free(pool);
}

size_t memory_budget_used_bytes(const struct memory_budget *pool)
{
    return pool->used_bytes;
}

void room_enter(struct stream *stream)
{
    size_t bytes = stream->tuples.bytes + index_bytes(&stream->index);
    stream->charged_bytes = bytes;
    stream->class = bytes ? 64 - (size_t)__builtin_clzll(bytes) : 0;
    stream->pool->used_bytes += bytes;
    TAILQ_INSERT_TAIL(&stream->pool->classes[stream->class], stream, class_link);
}

void room_leave(struct stream *stream)
{
    stream->pool->used_bytes -= stream->charged_bytes;
    TAILQ_REMOVE(&stream->pool->classes[stream->class], stream, class_link);
}

/* Brings the pool's books up to date, and puts the stream last in its class. */
static void recharge(struct stream *stream)
{
    room_leave(stream);
    room_enter(stream);
}

static size_t limit_of(const struct stream *stream)
{
    size_t buffer_bytes = (size_t)stream->options.buffer_bytes;
    return buffer_bytes < stream->pool->limit_bytes ? buffer_bytes : stream->pool->limit_bytes;
}

size_t room_longest_line(const struct stream *stream)
{
    size_t fits = limit_of(stream) - INDEX_MIN_BYTES - 2 * tuples_block_bytes(0);
    size_t allowed = (size_t)stream->options.max_tuple_bytes;
    return allowed < fits ? allowed : fits;
}

static bool blocks_room(struct cursor *cursor)
{
    return cursor_is_owed(cursor) &&
           cursor->place < tuples_oldest_block_end(&cursor->stream->tuples);
}

static enum cost cost_of(struct stream *stream, int64_t now_ms)
{
    /* An awaited key may be in this very block. */
    resume_look(stream, now_ms);
    struct cursor *cursor = NULL;
    LIST_FOREACH (cursor, &stream->cursors, link)
        if (blocks_room(cursor))
            return COST_CONSUMER;
    return output_wanted_from(stream, now_ms) < tuples_oldest_block_end(&stream->tuples)
               ? COST_REPLAY
               : COST_NOTHING;
}

static void drop_block(struct stream *stream, int64_t now_ms)
{
    uint64_t end = tuples_oldest_block_end(&stream->tuples);
    uint64_t wanted_from = place_max(output_wanted_from(stream, now_ms), stream->tuples.first);
    if (wanted_from < end) {
        stream->counts.dropped += end - wanted_from;
        stream->host->tick_at(stream->user, now_ms);
    }
    tuples_drop_block(&stream->tuples);
    if (stream->tuples.block_count == 0)
        index_clear(&stream->index);
    recharge(stream);
    stream->held_since_ms = TIME_NEVER;
    producers_wake(stream);
}

/* Starts the clock on the consumers that block the oldest block. */
static void hold(struct stream *stream, int64_t now_ms)
{
    /* Consumers that wait for the mark are not slow, and more input is not going to fit. */
    output_give_up_mark(stream, now_ms);
    if (stream->held_since_ms == TIME_NEVER) {
        stream->held_since_ms = now_ms;
        stream->host->tick_at(stream->user, now_ms + stream->options.consumer_timeout_ms);
    }
}

static bool drop_own(struct stream *stream, int64_t now_ms)
{
    bool blocked = cost_of(stream, now_ms) == COST_CONSUMER;
    if (blocked)
        hold(stream, now_ms);
    else
        drop_block(stream, now_ms);
    return !blocked;
}

/* The largest stream from class `lowest` up whose oldest block costs at most `most`. */
static struct stream *find_donor(struct memory_budget *pool, size_t lowest, enum cost most,
                                 int64_t now_ms)
{
    for (size_t class = POOL_CLASSES - 1; class >= lowest; class --) {
        const struct stream *last = TAILQ_LAST(&pool->classes[class], stream_list);
        struct stream *stream = NULL;
        for (size_t looks = 0; stream != last && looks < LOOKS_PER_CLASS; looks++) {
            stream = TAILQ_FIRST(&pool->classes[class]);
            if (cost_of(stream, now_ms) <= most)
                return stream;
            recharge(stream);
        }
    }
    return NULL;
}

/* Frees a block somewhere in the pool, for a stream that needs `bytes` more. */
static bool drop_in_pool(struct stream *stream, size_t bytes, int64_t now_ms)
{
    struct stream *donor = find_donor(stream->pool, 1, COST_NOTHING, now_ms);
    if (!donor)
        donor = find_donor(stream->pool, stream->class + 1, COST_REPLAY, now_ms);
    if (donor) {
        drop_block(donor, now_ms);
        return true;
    }
    donor = find_donor(stream->pool, stream->class + 1, COST_CONSUMER, now_ms);
    if (!donor)
        return drop_own(stream, now_ms);

    /* Without the ceiling, the donor's own producer would refill each block that came free. */
    donor->ceiling_bytes = donor->charged_bytes > bytes ? donor->charged_bytes - bytes : 0;
    donor->ceiling_until_ms = now_ms + CEILING_MS;
    hold(donor, now_ms);
    stream->starved = true;
    stream->host->tick_at(stream->user, now_ms + STARVED_RETRY_MS);
    return false;
}

static bool is_over_limit(const struct stream *stream, size_t more_bytes, int64_t now_ms)
{
    size_t bytes = stream->charged_bytes + more_bytes;
    return stream->tuples.block_count > 0 &&
           (bytes > limit_of(stream) ||
            (now_ms < stream->ceiling_until_ms && bytes > stream->ceiling_bytes));
}

enum producer_result room_make(struct stream *stream, const struct tuple *tuple,
                               struct error *error)
{
    struct tuples *tuples = &stream->tuples;
    int64_t now_ms = tuple->arrived_ms;
    for (;;) {
        bool rebuild = admit_uses_index(stream) && index_is_full(&stream->index);
        bool grow = !tuples_fit(tuples, tuple);
        if (!rebuild && !grow)
            return PRODUCER_OK;

        size_t most = limit_of(stream) / BLOCKS_MIN;
        most = most < BLOCK_MAX_BYTES ? most : BLOCK_MAX_BYTES;
        size_t block_bytes = grow ? tuples_next_block_bytes(tuples, tuple->size, most) : 0;
        size_t bytes = block_bytes;
        if (rebuild && index_rebuilt_bytes(tuples) > index_bytes(&stream->index))
            bytes += index_rebuilt_bytes(tuples) - index_bytes(&stream->index);

        if (is_over_limit(stream, bytes, now_ms)) {
            if (!drop_own(stream, now_ms))
                return PRODUCER_FULL;
        } else if (stream->pool->used_bytes + bytes > stream->pool->limit_bytes) {
            if (!drop_in_pool(stream, bytes, now_ms))
                return PRODUCER_FULL;
        } else {
            bool done = (!rebuild || index_rebuild(&stream->index, tuples)) &&
                        (!grow || tuples_grow(tuples, block_bytes, now_ms));
            if (tuples->block_count == 0)
                index_clear(&stream->index);
            recharge(stream);
            return done || error_memory(error) ? PRODUCER_OK : PRODUCER_FAILED;
        }
    }
}

int64_t room_tick(struct stream *stream, int64_t now_ms)
{
    if (stream->starved) {
        stream->starved = false;
        producers_wake(stream);
    }
    if (!stream_holds_input(stream) && now_ms >= stream->ceiling_until_ms)
        stream->held_since_ms = TIME_NEVER;
    if (stream->held_since_ms == TIME_NEVER)
        return TIME_NEVER;

    int64_t next_ms = TIME_NEVER;
    struct cursor *next = LIST_FIRST(&stream->cursors);
    for (struct cursor *cursor = next; cursor; cursor = next) {
        next = LIST_NEXT(cursor, link);
        if (!blocks_room(cursor))
            continue;
        int64_t due_ms = time_max(stream->held_since_ms, cursor->active_ms) +
                         stream->options.consumer_timeout_ms;
        if (now_ms < due_ms) {
            next_ms = time_min(next_ms, due_ms);
            continue;
        }
        stream->counts.consumers_cut_off++;
        cursor_end(cursor, CURSOR_CUT_OFF, "took nothing for consumer-timeout while input waited",
                   now_ms);
    }
    /* Whoever is blocked next starts the clock again. */
    if (next_ms == TIME_NEVER) {
        stream->held_since_ms = TIME_NEVER;
        producers_wake(stream);
    }
    return next_ms;
}
