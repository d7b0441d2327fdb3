#include "stream/backlog.h"

#include "stream/consumers.h"
#include "stream/output.h"
#include "stream/position.h"

void backlog_begin_finishing(struct stream *stream, int64_t now_ms)
{
    struct output *output = &stream->output;
    if (output->mark)
        output_start_at(stream, output->start, now_ms);
    output->finishing = true;
    output->finish_end = stream->tuples.end;
    output->left_behind = output_departed_place(output, now_ms);
    wake_cursors_with_data(stream);
}

bool backlog_is_finished(const struct stream *stream)
{
    return consumers_slowest_given(stream, false) >= stream->output.finish_end;
}

int64_t backlog_taken_ms(const struct stream *stream)
{
    int64_t taken_ms = TIME_LONG_AGO;
    const struct cursor *cursor = NULL;
    LIST_FOREACH (cursor, &stream->cursors, link)
        if (consumers_include(cursor))
            taken_ms = time_max(taken_ms, cursor->active_ms);
    return taken_ms;
}

/* The first tuple that a consumer of the last leadership has not got, or NO_PLACE. */
static uint64_t first_owed(const struct stream *stream)
{
    uint64_t place = stream->output.left_behind;
    const struct cursor *cursor = NULL;
    LIST_FOREACH (cursor, &stream->cursors, link)
        if (consumers_include(cursor) && (stream->output.leading || cursor->leadership_ended))
            place = place_min(place, consumers_safe_place(cursor));
    return place;
}

bool backlog_had_reader(const struct stream *stream)
{
    return first_owed(stream) != NO_PLACE;
}

uint64_t backlog_lacked_by(const struct stream *stream, int64_t fed_ms)
{
    const struct tuples *tuples = &stream->tuples;
    /* A node that was fed before this one's first tuple has had all that this one has. */
    if (fed_ms <= tuples->began_ms)
        return 0;
    /* A tuple may have passed the other node a period before it came here. For those that came
     * after the output's end, this node is a standby like any other and allows nothing for that. */
    uint64_t end = tuples->end;
    if (fed_ms != TIME_NEVER)
        end = place_max(tuples_since(tuples, fed_ms),
                        place_min(tuples_since(tuples, fed_ms + stream->options.period_ms),
                                  stream->output.finish_end));
    return end - place_min(end, first_owed(stream));
}

bool backlog_has_out_port(const struct stream *stream)
{
    const struct cursor *cursor = NULL;
    LIST_FOREACH (cursor, &stream->cursors, link)
        if (cursor->port == CURSOR_OUT && !cursor->lossy)
            return true;
    return false;
}

uint64_t backlog_of_standby(const struct stream *stream)
{
    uint64_t unseen = tuples_since(&stream->tuples, stream->callbacks->kept_up_ms(stream->user));
    return stream->tuples.end - place_max(unseen, output_delivered_place(stream));
}

static uint64_t owed_to_when_port(const struct cursor *cursor)
{
    const struct tuples *tuples = &cursor->stream->tuples;
    bool led = cursor->port == CURSOR_WHEN_LEADER;
    uint64_t count = 0;
    for (uint64_t place = place_max(cursor->given, tuples->first); place < tuples->end;) {
        uint64_t end = tuples_skip_role(tuples, place, tuples->end, led);
        count += end - place;
        place = tuples_skip_role(tuples, end, tuples->end, !led);
    }
    return count;
}

uint64_t backlog_of_when_ports(const struct stream *stream)
{
    uint64_t most = 0;
    const struct cursor *cursor = NULL;
    LIST_FOREACH (cursor, &stream->cursors, link)
        if (!position_reads_output(cursor) && !cursor->lossy)
            most = place_max(most, owed_to_when_port(cursor));
    return most;
}

void backlog_count_lost(struct stream *stream, uint64_t tuples)
{
    stream->lost += tuples;
}
