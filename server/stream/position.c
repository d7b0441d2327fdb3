#include "stream/position.h"

bool position_reads_output(const struct cursor *cursor)
{
    return cursor->port == CURSOR_TUPLES || cursor->port == CURSOR_OUT;
}

void position_skip_ahead(struct cursor *cursor)
{
    const struct tuples *tuples = &cursor->stream->tuples;
    if (cursor->offset > 0)
        return;
    uint64_t min_place = place_max(cursor->min_place, tuples->first);
    if (cursor->place < min_place)
        cursor->place = cursor->given = min_place;
    if (!position_reads_output(cursor))
        cursor->place = tuples_skip_role(tuples, cursor->place, tuples->end,
                                         cursor->port == CURSOR_WHEN_NOT_LEADER);
}

bool position_may_begin_line(const struct cursor *cursor)
{
    if (!position_reads_output(cursor))
        return true;
    return cursor->stream->output.leading && !cursor->awaits_start && !cursor->leadership_ended;
}

bool position_is_owed(struct cursor *cursor)
{
    if (cursor->lossy || cursor->state != CURSOR_IDLE)
        return false;
    if (cursor->offset == 0 && position_reads_output(cursor) &&
        (!cursor->stream->output.leading || cursor->leadership_ended))
        return false;
    position_skip_ahead(cursor);
    return true;
}

void wake_cursor(struct cursor *cursor)
{
    if (cursor->wants_wake) {
        cursor->wants_wake = false;
        cursor->wake(cursor->user);
    }
}

void wake_cursors_with_data(struct stream *stream)
{
    struct cursor *cursor = NULL;
    LIST_FOREACH (cursor, &stream->cursors, link) {
        if (!cursor->wants_wake || cursor->state != CURSOR_IDLE || !position_may_begin_line(cursor))
            continue;
        position_skip_ahead(cursor);
        if (cursor->place < stream->tuples.end)
            wake_cursor(cursor);
    }
}

void wake_producers(struct stream *stream)
{
    struct producer *producer = NULL;
    LIST_FOREACH (producer, &stream->producers, link) {
        if (producer->wants_wake) {
            producer->wants_wake = false;
            producer->wake(producer->user);
        }
    }
}
