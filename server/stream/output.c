#include "stream/output.h"

#include <stdlib.h>

#include "base/check.h"
#include "stream/consumers.h"
#include "stream/position.h"

uint64_t output_departed_place(const struct output *output, int64_t now_ms)
{
    return now_ms < output->departed_until_ms ? output->departed_place : NO_PLACE;
}

uint64_t output_delivered_place(const struct stream *stream)
{
    return place_min(stream->output.delivered, consumers_slowest_given(stream, true));
}

static int64_t window_ms(const struct stream *stream)
{
    return stream->callbacks->kept_up_ms(stream->user) - stream->options.period_ms;
}

uint64_t output_replay_start(const struct stream *stream)
{
    return place_max(tuples_since(&stream->tuples, window_ms(stream)),
                     output_delivered_place(stream));
}

/* While leading: where a consumer starts that asks for nothing else. */
static uint64_t default_start(const struct stream *stream, int64_t now_ms)
{
    const struct output *output = &stream->output;
    int64_t since_ms = now_ms - stream->options.period_ms;
    if (output->mark || output->started_ms >= since_ms)
        return output->start;
    return place_max(output->start, tuples_since(&stream->tuples, since_ms));
}

uint64_t output_wanted_from(const struct stream *stream, int64_t now_ms)
{
    const struct output *output = &stream->output;
    if (stream->options.journal_ms > 0)
        return NO_PLACE;
    if (!output->leading)
        return output_replay_start(stream);
    uint64_t place = output_departed_place(output, now_ms);
    if (consumers_slowest_given(stream, false) == NO_PLACE)
        place = place_min(place, place_max(output->delivered, default_start(stream, now_ms)));
    return place;
}

void output_place_cursor(struct cursor *cursor, enum cursor_from from, int64_t now_ms)
{
    const struct stream *stream = cursor->stream;
    const struct output *output = &stream->output;
    bool by_default = from == CURSOR_FROM_DEFAULT && position_reads_output(cursor);
    uint64_t place = from == CURSOR_FROM_OLDEST ? 0 : stream->tuples.end;
    if (by_default)
        place = output->leading ? default_start(stream, now_ms) : 0;
    cursor->place = cursor->given = place_max(place, stream->tuples.first);
    cursor->from_oldest = from == CURSOR_FROM_OLDEST && !output->leading;
    cursor->awaits_start = by_default && output->mark;
    output_add_cursor(cursor);
}

void output_add_cursor(struct cursor *cursor)
{
    struct output *output = &cursor->stream->output;
    if (!consumers_include(cursor) || !output->leading)
        return;
    output->had_consumer = true;
    /* This consumer is owed all that the departed one was, so it takes over that claim. */
    if (cursor->place <= output->departed_place)
        output->departed_place = NO_PLACE;
}

/* A consumer that broke off may not have read the last of what it was given. */
static void forget_delivered(struct output *output)
{
    output->delivered = 0;
    output->delivered_is_known = false;
}

static void note_departure(struct cursor *cursor, int64_t now_ms)
{
    struct stream *stream = cursor->stream;
    struct output *output = &stream->output;
    if (!consumers_include(cursor))
        return;
    if (output->finishing && (output->leading || cursor->leadership_ended)) {
        /* Only a cursor that ends after its leadership is closed in order, and so sent in full. */
        bool in_order = !output->leading && !consumers_is_writing(cursor);
        output->left_behind =
            place_min(output->left_behind,
                      in_order ? consumers_safe_place(cursor) : consumers_received_place(cursor));
        stream->callbacks->tick_at(stream->user, now_ms);
    }
    if (!output->leading && cursor->leadership_ended) {
        output->delivered = place_min(output->delivered, cursor->given);
        if (consumers_is_writing(cursor))
            forget_delivered(output);
        stream->callbacks->tick_at(stream->user, now_ms);
    }
    if (!output->leading || cursor->leadership_ended || cursor->awaits_start)
        return;
    output->delivered = consumers_received_place(cursor);
    output->delivered_is_known = true;
    uint64_t owed = place_max(output->delivered, stream->tuples.first);
    if (owed < stream->tuples.end && owed <= output_departed_place(output, now_ms)) {
        output->departed_place = owed;
        output->departed_arrived_ms = tuples_get(&stream->tuples, owed).arrived_ms;
        output->departed_until_ms = now_ms + stream->options.period_ms;
    }
}

void output_end_cursor(struct cursor *cursor, enum cursor_state state, const char *cause,
                       int64_t now_ms)
{
    struct stream *stream = cursor->stream;
    LIST_REMOVE(cursor, link);
    if (cursor->state == CURSOR_SEEKING)
        stream->seeking_cursors--;
    else
        note_departure(cursor, now_ms);
    cursor->stream = NULL;
    cursor->state = state;
    cursor->cause = cause;
    wake_producers(stream);
}

void output_end_and_wake(struct cursor *cursor, enum cursor_state state, const char *cause,
                         int64_t now_ms)
{
    output_end_cursor(cursor, state, cause, now_ms);
    if (cursor->wake)
        cursor->wake(cursor->user);
}

void output_start_at(struct stream *stream, uint64_t start, int64_t now_ms)
{
    struct output *output = &stream->output;
    free(output->mark);
    output->mark = NULL;
    output->start = output->delivered = start;
    output->replay_end = stream->tuples.end;
    output->started_ms = now_ms;
    if (output->has_gap) {
        stream->replay_gaps++;
        stream->callbacks->tick_at(stream->user, now_ms);
    }

    struct cursor *cursor = NULL;
    LIST_FOREACH (cursor, &stream->cursors, link) {
        if (!cursor->awaits_start)
            continue;
        if (!cursor->from_oldest)
            cursor->min_place = place_max(cursor->min_place, start);
        cursor->awaits_start = cursor->from_oldest = false;
        cursor->active_ms = now_ms;
    }
    wake_cursors_with_data(stream);
    wake_producers(stream);
}

void output_begin(struct stream *stream, int64_t now_ms)
{
    struct output *output = &stream->output;
    CHECK(!output->leading);
    uint64_t start = output_replay_start(stream);
    bool has_gap = stream->options.journal_ms == 0 &&
                   tuples_dropped_since(&stream->tuples, window_ms(stream)) &&
                   output_delivered_place(stream) < stream->tuples.first;
    *output = (struct output){
        .leading = true,
        .has_gap = has_gap,
        .start = start,
        .delivered = start,
        .replay_end = stream->tuples.end,
        .started_ms = now_ms,
        .departed_place = NO_PLACE,
        .backpressure_until_ms = TIME_LONG_AGO,
    };
    struct cursor *cursor = NULL;
    LIST_FOREACH (cursor, &stream->cursors, link) {
        if (cursor->port != CURSOR_OUT)
            continue;
        cursor->leadership_ended = false;
        cursor->awaits_start = true;
        output_add_cursor(cursor);
    }
}

void output_end(struct stream *stream, int64_t now_ms)
{
    struct output *output = &stream->output;
    CHECK(output->leading);
    if (!output->mark && consumers_slowest_given(stream, false) != NO_PLACE) {
        /* output_delivered_place() lowers this to what the slowest consumer is given. */
        output->delivered_is_known = true;
        output->delivered = stream->tuples.end;
    } else if (output->mark || output->delivered < default_start(stream, now_ms)) {
        /* The output never started, or nobody has read it for a period. */
        output->delivered_is_known = false;
    }
    if (output_departed_place(output, now_ms) != NO_PLACE)
        forget_delivered(output);
    output->leading = false;
    output->ended_ms = now_ms;
    free(output->mark);
    output->mark = NULL;
}
