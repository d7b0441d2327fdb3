/* One reader of a group's tuples, wherever they are kept. It is used like a cursor, and a function
 * without a comment is as its namesake in stream/cursor.h. */
#pragma once

#include "app/app.h"
#include "app/consumer_kind.h"

/* For CURSOR_TUPLES, ERROR_UNAVAILABLE here and CURSOR_ENDED before the first tuple both say that
 * the consumer has to go to the leader. For the other ports the group must have a stream
 * (hosted_stream()). `request->after` must outlive the consumer. */
struct consumer *consumer_open(struct app *app, const struct group *group,
                               const struct cursor_request *request, int64_t now_ms,
                               struct error *error);

/* It accepts NULL. */
static inline void consumer_close(struct consumer *consumer, int64_t now_ms)
{
    if (consumer)
        consumer->kind->close(consumer, now_ms);
}

static inline enum cursor_state consumer_peek(struct consumer *consumer, size_t max_bytes,
                                              int64_t now_ms, struct cursor_run *run)
{
    return consumer->kind->peek(consumer, max_bytes, now_ms, run);
}

static inline enum cursor_state consumer_peek_tuple(struct consumer *consumer, int64_t now_ms,
                                                    struct cursor_run *run, struct key *key)
{
    return consumer->kind->peek_tuple(consumer, now_ms, run, key);
}

static inline void consumer_advance(struct consumer *consumer, size_t size, int64_t now_ms)
{
    consumer->kind->advance(consumer, size, now_ms);
}

/* The next three describe CURSOR_TUPLES right after the peek that ended its seeking. */

/* Of the leadership that it reads from, or 0. */
static inline int64_t consumer_epoch(const struct consumer *consumer)
{
    return consumer->kind->epoch ? consumer->kind->epoch(consumer) : 0;
}

/* -1 if it is not in one node's stream. */
static inline int64_t consumer_position(const struct consumer *consumer)
{
    return consumer->kind->position ? consumer->kind->position(consumer) : -1;
}

/* Has the format, key, key order and longest size of its tuples; NULL if those are not known. */
static inline const struct stream_options *consumer_options(const struct consumer *consumer)
{
    return consumer->kind->options(consumer);
}

/* Also true after a gap that came once the consumer had begun. */
static inline bool consumer_is_cut_off(const struct consumer *consumer)
{
    return consumer->kind->is_cut_off(consumer);
}

static inline bool consumer_is_caught_up(const struct consumer *consumer)
{
    return consumer->kind->is_caught_up(consumer);
}

static inline void consumer_explain(const struct consumer *consumer, struct error *error)
{
    consumer->kind->explain(consumer, error);
}

/* After CURSOR_GAP or CURSOR_AHEAD: the oldest and the newest key that there are, or KEY_NONE. */
static inline void consumer_held_keys(const struct consumer *consumer, struct key *oldest,
                                      struct key *newest)
{
    consumer->kind->held_keys(consumer, oldest, newest);
}
