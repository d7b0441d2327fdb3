#include <stdlib.h>

#include "app/consumer_kind.h"
#include "app/hosted_group.h"
#include "base/check.h"
#include "base/clock.h"

struct memory_consumer {
    struct consumer base;
    const struct group *group;
    struct cursor *cursor;
};

static struct cursor *cursor_of(const struct consumer *consumer)
{
    return ((const struct memory_consumer *)consumer)->cursor;
}

static void close_cursor(struct consumer *consumer, int64_t now_ms)
{
    cursor_close(cursor_of(consumer), now_ms);
    free(consumer);
}

static enum cursor_state peek(struct consumer *consumer, size_t max_bytes, int64_t now_ms,
                              struct cursor_run *run)
{
    return cursor_peek(cursor_of(consumer), max_bytes, now_ms, run);
}

static enum cursor_state peek_tuple(struct consumer *consumer, int64_t now_ms,
                                    struct cursor_run *run, struct key *key)
{
    return cursor_peek_tuple(cursor_of(consumer), now_ms, run, key);
}

static void advance(struct consumer *consumer, size_t size, int64_t now_ms)
{
    cursor_advance(cursor_of(consumer), size, now_ms);
}

static const struct group *group_of(const struct consumer *consumer)
{
    return ((const struct memory_consumer *)consumer)->group;
}

static int64_t epoch(const struct consumer *consumer)
{
    return group_status(group_of(consumer), clock_now_ms()).epoch;
}

static int64_t position(const struct consumer *consumer)
{
    return (int64_t)cursor_position(cursor_of(consumer));
}

static const struct stream_options *options(const struct consumer *consumer)
{
    return stream_options(hosted_stream(group_of(consumer)));
}

static bool is_cut_off(const struct consumer *consumer)
{
    return cursor_is_cut_off(cursor_of(consumer));
}

static bool is_caught_up(const struct consumer *consumer)
{
    return cursor_is_caught_up(cursor_of(consumer));
}

static void explain(const struct consumer *consumer, struct error *error)
{
    cursor_explain(cursor_of(consumer), error);
}

static void held_keys(const struct consumer *consumer, struct key *oldest, struct key *newest)
{
    const struct stream *stream = hosted_stream(group_of(consumer));
    struct stream_stats stats = stream ? stream_stats(stream) : (struct stream_stats){0};
    *oldest = stats.oldest_key;
    *newest = stats.newest_key;
}

static const struct consumer_kind kind = {
    .close = close_cursor,
    .peek = peek,
    .peek_tuple = peek_tuple,
    .advance = advance,
    .epoch = epoch,
    .position = position,
    .options = options,
    .is_cut_off = is_cut_off,
    .is_caught_up = is_caught_up,
    .explain = explain,
    .held_keys = held_keys,
};

struct consumer *memory_consumer_open(const struct group *group,
                                      const struct cursor_request *request, int64_t now_ms,
                                      struct error *error)
{
    struct cursor *cursor = cursor_open(hosted_stream(group), request, now_ms, error);
    if (!cursor)
        return NULL;
    struct memory_consumer *consumer = check_alloc(malloc(sizeof *consumer));
    bool needs_lease = request->port == CURSOR_TUPLES || request->port == CURSOR_OUT;
    *consumer = (struct memory_consumer){{&kind, needs_lease}, group, cursor};
    return &consumer->base;
}
