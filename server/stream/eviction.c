#include "stream/eviction.h"

#include "stream/lookup.h"
#include "stream/memory_budget.h"
#include "stream/output.h"
#include "stream/position.h"
#include "stream/resume.h"

#define BLOCK_MAX_BYTES 65536
#define BLOCKS_MIN 8       /* so that evicting a block leaves most of a small buffer */
#define LOOKS_PER_CLASS 16 /* bounds one search; the next goes on where it stopped */
#define MEMORY_RETRY_MS 20 /* how often a stream that waits for another's memory tries again */
#define SHRINK_MS 1000

/* Who would lose tuples if a stream's oldest block were evicted. */
enum cost {
    COST_NOTHING,
    COST_REPLAY,
    COST_CONSUMER,
};

static bool needs_oldest_block(struct cursor *cursor)
{
    return position_is_owed(cursor) &&
           cursor->place < tuples_oldest_block_end(&cursor->stream->tuples);
}

static enum cost eviction_cost(struct stream *stream, int64_t now_ms)
{
    /* An awaited key may be in this block, and whoever awaits it is then owed the block. */
    resume_check_all(stream, now_ms);
    if (stream->options.journal_ms > 0 &&
        stream->committed < tuples_oldest_block_end(&stream->tuples))
        return COST_CONSUMER;
    struct cursor *cursor = NULL;
    LIST_FOREACH (cursor, &stream->cursors, link)
        if (needs_oldest_block(cursor))
            return COST_CONSUMER;
    return output_wanted_from(stream, now_ms) < tuples_oldest_block_end(&stream->tuples)
               ? COST_REPLAY
               : COST_NOTHING;
}

static void evict_oldest_block(struct stream *stream, int64_t now_ms)
{
    uint64_t end = tuples_oldest_block_end(&stream->tuples);
    uint64_t wanted_from = place_max(output_wanted_from(stream, now_ms), stream->tuples.first);
    if (wanted_from < end) {
        stream->dropped += end - wanted_from;
        stream->callbacks->tick_at(stream->user, now_ms);
    }
    tuples_drop_block(&stream->tuples);
    if (stream->tuples.block_count == 0)
        index_clear(&stream->index);
    memory_budget_update(stream);
    stream->blocked_since_ms = TIME_NEVER;
    wake_producers(stream);
}

/* Starts `consumer-timeout` for the consumers that still need the oldest block. */
static void wait_for_consumers(struct stream *stream, int64_t now_ms)
{
    /* An awaited mark cannot arrive while no input fits, so start with the replay window. */
    if (stream->output.mark)
        output_start_at(stream, stream->output.start, now_ms);
    if (stream->blocked_since_ms == TIME_NEVER) {
        stream->blocked_since_ms = now_ms;
        stream->callbacks->tick_at(stream->user, now_ms + stream->options.consumer_timeout_ms);
    }
}

static bool evict_from_own(struct stream *stream, int64_t now_ms)
{
    bool blocked = eviction_cost(stream, now_ms) == COST_CONSUMER;
    if (blocked)
        wait_for_consumers(stream, now_ms);
    else
        evict_oldest_block(stream, now_ms);
    return !blocked;
}

/* The largest stream from size class `lowest` up whose oldest block costs at most `most`. */
static struct stream *find_victim(struct memory_budget *budget, size_t lowest, enum cost most,
                                  int64_t now_ms)
{
    for (size_t size_class = SIZE_CLASSES - 1; size_class >= lowest; size_class--) {
        const struct stream *last = TAILQ_LAST(&budget->size_classes[size_class], stream_list);
        struct stream *stream = NULL;
        for (size_t looks = 0; stream != last && looks < LOOKS_PER_CLASS; looks++) {
            stream = TAILQ_FIRST(&budget->size_classes[size_class]);
            if (eviction_cost(stream, now_ms) <= most)
                return stream;
            memory_budget_update(stream);
        }
    }
    return NULL;
}

/* Evicts a block of any stream, for one that needs `bytes` more. False if that one has to wait. */
static bool evict_from_any(struct stream *stream, size_t bytes, int64_t now_ms)
{
    struct stream *victim = find_victim(stream->budget, 1, COST_NOTHING, now_ms);
    if (!victim)
        victim = find_victim(stream->budget, stream->size_class + 1, COST_REPLAY, now_ms);
    if (victim) {
        evict_oldest_block(victim, now_ms);
        return true;
    }
    victim = find_victim(stream->budget, stream->size_class + 1, COST_CONSUMER, now_ms);
    if (!victim)
        return evict_from_own(stream, now_ms);

    /* Without a lower limit, the victim's own producer would refill each block that came free. */
    victim->shrink_to_bytes = victim->charged_bytes > bytes ? victim->charged_bytes - bytes : 0;
    victim->shrink_until_ms = now_ms + SHRINK_MS;
    wait_for_consumers(victim, now_ms);
    stream->awaits_memory = true;
    stream->callbacks->tick_at(stream->user, now_ms + MEMORY_RETRY_MS);
    return false;
}

static bool is_over_limit(const struct stream *stream, size_t more_bytes, int64_t now_ms)
{
    size_t bytes = stream->charged_bytes + more_bytes;
    return stream->tuples.block_count > 0 &&
           (bytes > memory_budget_stream_limit(stream) ||
            (now_ms < stream->shrink_until_ms && bytes > stream->shrink_to_bytes));
}

enum producer_result eviction_make_space(struct stream *stream, const struct tuple *tuple,
                                         struct error *error)
{
    struct tuples *tuples = &stream->tuples;
    int64_t now_ms = tuple->arrived_ms;
    for (;;) {
        bool rebuild = lookup_uses_index(stream) && index_is_full(&stream->index);
        bool grow = !tuples_fit(tuples, tuple);
        if (!rebuild && !grow)
            return PRODUCER_OK;

        size_t most = memory_budget_stream_limit(stream) / BLOCKS_MIN;
        most = most < BLOCK_MAX_BYTES ? most : BLOCK_MAX_BYTES;
        size_t block_bytes = grow ? tuples_next_block_bytes(tuples, tuple->size, most) : 0;
        size_t bytes = block_bytes;
        if (rebuild && index_rebuilt_bytes(tuples) > index_bytes(&stream->index))
            bytes += index_rebuilt_bytes(tuples) - index_bytes(&stream->index);

        if (is_over_limit(stream, bytes, now_ms)) {
            if (!evict_from_own(stream, now_ms))
                return PRODUCER_FULL;
        } else if (stream->budget->used_bytes + bytes > stream->budget->limit_bytes) {
            if (!evict_from_any(stream, bytes, now_ms))
                return PRODUCER_FULL;
        } else {
            bool done = (!rebuild || index_rebuild(&stream->index, tuples)) &&
                        (!grow || tuples_grow(tuples, block_bytes, tuple));
            if (tuples->block_count == 0)
                index_clear(&stream->index);
            memory_budget_update(stream);
            return done || error_memory(error) ? PRODUCER_OK : PRODUCER_FAILED;
        }
    }
}

int64_t eviction_tick(struct stream *stream, int64_t now_ms)
{
    if (stream->awaits_memory) {
        stream->awaits_memory = false;
        wake_producers(stream);
    }
    if (stream->waiting_producers == 0 && now_ms >= stream->shrink_until_ms)
        stream->blocked_since_ms = TIME_NEVER;
    if (stream->blocked_since_ms == TIME_NEVER)
        return TIME_NEVER;

    int64_t next_ms = TIME_NEVER;
    struct cursor *next = LIST_FIRST(&stream->cursors);
    for (struct cursor *cursor = next; cursor; cursor = next) {
        next = LIST_NEXT(cursor, link);
        if (!needs_oldest_block(cursor))
            continue;
        int64_t due_ms = time_max(stream->blocked_since_ms, cursor->active_ms) +
                         stream->options.consumer_timeout_ms;
        if (now_ms < due_ms) {
            next_ms = time_min(next_ms, due_ms);
            continue;
        }
        stream->consumers_cut_off++;
        output_end_and_wake(cursor, CURSOR_CUT_OFF,
                            "took nothing for consumer-timeout while input waited", now_ms);
    }
    /* No consumer is in the way, so producers can retry. One that fails starts a new timeout. */
    if (next_ms == TIME_NEVER) {
        stream->blocked_since_ms = TIME_NEVER;
        wake_producers(stream);
    }
    return next_ms;
}
