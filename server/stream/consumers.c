#include "stream/consumers.h"

#include "stream/position.h"

bool consumers_include(const struct cursor *cursor)
{
    return position_reads_output(cursor) && !cursor->lossy && cursor->state != CURSOR_SEEKING;
}

bool consumers_is_writing(const struct cursor *cursor)
{
    return consumers_include(cursor) && (cursor->offset > 0 || cursor->given < cursor->place);
}

static struct cursor_queue queue_of(const struct cursor *cursor)
{
    return cursor->queue && consumers_include(cursor) ? cursor->queue(cursor->user)
                                                      : (struct cursor_queue){0};
}

uint64_t consumers_received_place(const struct cursor *cursor)
{
    uint64_t place = tuples_back(&cursor->stream->tuples, cursor->given, queue_of(cursor).bytes);
    return place_max(place, cursor->min_place);
}

uint64_t consumers_slowest_given(const struct stream *stream, bool leadership_ended)
{
    uint64_t place = NO_PLACE;
    const struct cursor *cursor = NULL;
    LIST_FOREACH (cursor, &stream->cursors, link)
        if (consumers_include(cursor) && cursor->leadership_ended == leadership_ended)
            place = place_min(place,
                              place_max(cursor->given, leadership_ended ? 0 : cursor->min_place));
    return place;
}

uint64_t consumers_slowest_received(const struct stream *stream)
{
    uint64_t place = NO_PLACE;
    const struct cursor *cursor = NULL;
    LIST_FOREACH (cursor, &stream->cursors, link)
        if (consumers_include(cursor) && !cursor->leadership_ended)
            place = place_min(place, consumers_received_place(cursor));
    return place;
}

bool consumers_are_flushed(const struct stream *stream)
{
    /* The kernel's queue matters only for the mark, which needs a key. An abandoned queue never
     * empties, so it is not waited for. */
    bool keyed = stream->tuples.key_type != KEY_NONE;
    const struct cursor *cursor = NULL;
    LIST_FOREACH (cursor, &stream->cursors, link) {
        struct cursor_queue queue = keyed ? queue_of(cursor) : (struct cursor_queue){0};
        if (consumers_is_writing(cursor) || (queue.bytes > 0 && !queue.abandoned))
            return false;
    }
    return true;
}

static bool may_lose_given(const struct cursor *cursor)
{
    struct cursor_queue queue = queue_of(cursor);
    return (cursor->resets && consumers_is_writing(cursor)) || (queue.abandoned && queue.bytes > 0);
}

uint64_t consumers_safe_place(const struct cursor *cursor)
{
    return may_lose_given(cursor) ? consumers_received_place(cursor)
                                  : place_max(cursor->given, cursor->min_place);
}

bool consumers_may_lose_given(const struct stream *stream)
{
    const struct cursor *cursor = NULL;
    LIST_FOREACH (cursor, &stream->cursors, link)
        if (may_lose_given(cursor))
            return true;
    return false;
}
