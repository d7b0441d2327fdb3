#include "stream/lag.h"

#include "stream/consumers.h"
#include "stream/output.h"
#include "stream/stream.h"

/* When the oldest tuple arrived that the output still owes, given the slowest consumer's `place`.
 * If nothing is owed, the answer is `now_ms`. */
static int64_t oldest_owed_ms(const struct stream *stream, uint64_t place, int64_t now_ms)
{
    const struct output *output = &stream->output;
    const struct tuples *tuples = &stream->tuples;
    bool replay_waits = !output->had_consumer && output->start < output->replay_end &&
                        now_ms - output->started_ms <= stream->options.period_ms;
    if (replay_waits)
        place = output->start;
    place = place_max(place, output->mark ? output->start : 0);
    place = place_max(place, tuples->first);
    int64_t owed_ms = place < tuples->end ? tuples_get(tuples, place).arrived_ms : now_ms;
    if (output_departed_place(output, now_ms) != NO_PLACE)
        owed_ms = time_min(owed_ms, output->departed_arrived_ms);
    return owed_ms;
}

void lag_note_backpressure(struct stream *stream, bool waited, int64_t now_ms)
{
    struct output *output = &stream->output;
    if (!output->leading)
        return;
    /* The earlier back-pressure still counts while tuples that it delayed are owed. */
    bool goes_on = waited || oldest_owed_ms(stream, consumers_slowest_given(stream, false),
                                            now_ms) < output->backpressure_until_ms;
    if (!goes_on || output->backpressure_until_ms == TIME_LONG_AGO)
        output->backpressure_since_ms = now_ms;
    output->backpressure_until_ms = now_ms + stream->options.period_ms;
}

/* A tuple that back-pressure delayed here may have reached the other nodes at any time since the
 * back-pressure began, so it counts as that old. */
int64_t stream_behind_ms(const struct stream *stream, int64_t now_ms)
{
    const struct output *output = &stream->output;
    if (!output->leading || stream->options.journal_ms > 0)
        return 0;
    int64_t owed_ms = oldest_owed_ms(stream, consumers_slowest_received(stream), now_ms);
    bool delayed = output->backpressure_until_ms != TIME_LONG_AGO &&
                   (owed_ms < output->backpressure_until_ms || stream->waiting_producers > 0);
    return now_ms - (delayed ? time_min(owed_ms, output->backpressure_since_ms) : owed_ms);
}
