/* The switch: where the output of a leadership starts, how far it has got, and what it passes on.
 * Wherever there is doubt it goes back further, since a repeated tuple is allowed and a lost one
 * is not. */
#include <stdlib.h>

#include "base/check.h"
#include "stream/internal.h"

/* Whether the output has a duty to this cursor. */
static bool is_consumer(const struct cursor *cursor)
{
    return cursor_reads_output(cursor) && !cursor->lossy && cursor->state != CURSOR_SEEKING;
}

static bool is_writing(const struct cursor *cursor)
{
    return is_consumer(cursor) && (cursor->offset > 0 || cursor->given < cursor->place);
}

/* How far the slowest consumer has got, among those of this leadership or of the one that ended. */
static uint64_t slowest_place(const struct stream *stream, bool outlived)
{
    uint64_t place = NO_PLACE;
    const struct cursor *cursor = NULL;
    LIST_FOREACH (cursor, &stream->cursors, link) {
        if (is_consumer(cursor) && cursor->outlived == outlived)
            place = place_min(place,
                              outlived ? cursor->given : place_max(cursor->given, cursor->floor));
    }
    return place;
}

static struct cursor_queue queue_of(const struct cursor *cursor)
{
    return cursor->queue && is_consumer(cursor) ? cursor->queue(cursor->user)
                                                : (struct cursor_queue){0};
}

/* How far a consumer has got if what the kernel holds for it is lost, as it is with the machine. */
static uint64_t received_place(const struct cursor *cursor)
{
    uint64_t place = tuples_back(&cursor->stream->tuples, cursor->given, queue_of(cursor).bytes);
    return place_max(place, cursor->floor);
}

static uint64_t gone_place(const struct output *output, int64_t now_ms)
{
    return now_ms < output->gone_until_ms ? output->gone_place : NO_PLACE;
}

/* While not leading: how far the last leadership's output reached all its consumers. */
static uint64_t put_out_place(const struct stream *stream)
{
    return place_min(stream->output.put_out, slowest_place(stream, true));
}

static uint64_t replay_start(const struct stream *stream)
{
    int64_t window_ms = stream->host->kept_up_ms(stream->user) - stream->options.period_ms;
    return place_max(tuples_since(&stream->tuples, window_ms), put_out_place(stream));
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
    if (!output->leading)
        return replay_start(stream);
    uint64_t place = gone_place(output, now_ms);
    if (slowest_place(stream, false) == NO_PLACE)
        place = place_min(place, place_max(output->put_out, default_start(stream, now_ms)));
    return place;
}

void output_place_cursor(struct cursor *cursor, enum cursor_from from, int64_t now_ms)
{
    const struct stream *stream = cursor->stream;
    const struct output *output = &stream->output;
    bool by_default = from == CURSOR_FROM_DEFAULT && cursor_reads_output(cursor);
    uint64_t place = from == CURSOR_FROM_OLDEST ? 0 : stream->tuples.end;
    if (by_default)
        place = output->leading ? default_start(stream, now_ms) : 0;
    cursor_move(cursor, place_max(place, stream->tuples.first));
    cursor->from_oldest = from == CURSOR_FROM_OLDEST && !output->leading;
    cursor->awaits_start = by_default && output->mark;
    output_cursor_came(cursor);
}

void output_cursor_came(struct cursor *cursor)
{
    struct output *output = &cursor->stream->output;
    if (!is_consumer(cursor) || !output->leading)
        return;
    output->consumed = true;
    /* It may be the one that left, and in any case it is owed as much. */
    if (cursor->place <= output->gone_place)
        output->gone_place = NO_PLACE;
}

/* A consumer that broke off may not have read the last of what it was given. */
static void forget_put_out(struct output *output)
{
    output->put_out = 0;
    output->trusted = false;
}

void output_cursor_left(struct cursor *cursor, int64_t now_ms)
{
    struct stream *stream = cursor->stream;
    struct output *output = &stream->output;
    if (!is_consumer(cursor))
        return;
    if (!output->leading && cursor->outlived) {
        output->put_out = place_min(output->put_out, cursor->given);
        if (is_writing(cursor))
            forget_put_out(output);
        stream->host->tick_at(stream->user, now_ms);
    }
    if (!output->leading || cursor->outlived || cursor->awaits_start)
        return;
    output->put_out = received_place(cursor);
    output->trusted = true;
    uint64_t owed = place_max(output->put_out, stream->tuples.first);
    if (owed < stream->tuples.end && owed <= gone_place(output, now_ms)) {
        output->gone_place = owed;
        output->gone_owed_ms = tuples_get(&stream->tuples, owed).arrived_ms;
        output->gone_until_ms = now_ms + stream->options.period_ms;
    }
}

static void start_output(struct stream *stream, uint64_t start, int64_t now_ms)
{
    struct output *output = &stream->output;
    free(output->mark);
    output->mark = NULL;
    output->start = output->put_out = start;
    output->replay_end = stream->tuples.end;
    output->started_ms = now_ms;

    struct cursor *cursor = NULL;
    LIST_FOREACH (cursor, &stream->cursors, link) {
        if (!cursor->awaits_start)
            continue;
        if (!cursor->from_oldest)
            cursor->floor = place_max(cursor->floor, start);
        cursor->awaits_start = cursor->from_oldest = false;
        cursor->active_ms = now_ms;
    }
    cursors_wake(stream);
    producers_wake(stream);
}

void output_give_up_mark(struct stream *stream, int64_t now_ms)
{
    if (stream->output.mark)
        start_output(stream, stream->output.start, now_ms);
}

int64_t output_look_for_mark(struct stream *stream, int64_t now_ms)
{
    struct output *output = &stream->output;
    if (!output->mark)
        return TIME_NEVER;
    int64_t until_ms = output->started_ms + stream->options.period_ms;
    uint64_t place = 0;
    enum resume_result result =
        now_ms <= until_ms ? resume_find(stream, output->mark, &place) : RESUME_MISSED;
    if (result == RESUME_NOT_YET && now_ms < until_ms)
        return until_ms;
    output->trusted |= result == RESUME_FOUND;
    start_output(stream, result == RESUME_FOUND ? place : output->start, now_ms);
    return TIME_NEVER;
}

/* Feeds are within a period of each other. So if the marked tuple is older than that and has not
 * come here, a tuple that brings its key later belongs to a feed that has started again. */
static bool is_usable_mark(const struct stream *stream, const char *mark, struct key *key)
{
    bool old = false;
    uint64_t place = 0;
    return mark && stream->path.count > 0 && mark_read(key, &old, mark) &&
           (!old || resume_find(stream, key, &place) == RESUME_FOUND);
}

void stream_lead(struct stream *stream, const char *mark, int64_t now_ms)
{
    struct output *output = &stream->output;
    CHECK(!output->leading);
    uint64_t start = replay_start(stream);
    *output = (struct output){
        .leading = true,
        .start = start,
        .put_out = start,
        .replay_end = stream->tuples.end,
        .started_ms = now_ms,
        .gone_place = NO_PLACE,
        .backlog_until_ms = TIME_LONG_AGO,
    };
    struct cursor *cursor = NULL;
    LIST_FOREACH (cursor, &stream->cursors, link) {
        if (cursor->port != CURSOR_OUT)
            continue;
        cursor->outlived = false;
        cursor->awaits_start = true;
        output_cursor_came(cursor);
    }

    struct key key = {0};
    if (!is_usable_mark(stream, mark, &key)) {
        start_output(stream, start, now_ms);
        return;
    }
    output->mark = check_alloc(malloc(sizeof key));
    *output->mark = key;
    stream->host->tick_at(stream->user, output_look_for_mark(stream, now_ms));
}

void stream_step_down(struct stream *stream, int64_t now_ms)
{
    struct output *output = &stream->output;
    CHECK(output->leading);
    if (!output->mark && slowest_place(stream, false) != NO_PLACE) {
        output->trusted = true;
        output->put_out = stream->tuples.end;
    } else if (output->mark || output->put_out < default_start(stream, now_ms)) {
        output->trusted = false; /* the output never began, or nobody has read for a period */
    }
    if (gone_place(output, now_ms) != NO_PLACE)
        forget_put_out(output);
    output->leading = false;
    output->ended_ms = now_ms;
    free(output->mark);
    output->mark = NULL;

    struct cursor *next = LIST_FIRST(&stream->cursors);
    for (struct cursor *cursor = next; cursor; cursor = next) {
        next = LIST_NEXT(cursor, link);
        if (cursor->state == CURSOR_SEEKING) {
            cursor_end(cursor, CURSOR_ENDED, NULL, now_ms);
        } else if (cursor_reads_output(cursor)) {
            if (cursor->offset == 0 && cursor->place < cursor->floor)
                cursor_move(cursor, cursor->floor);
            cursor->outlived = true;
            if (cursor->port == CURSOR_TUPLES)
                cursor_wake(cursor);
        }
    }
    producers_wake(stream);
}

/* A reader that is being stopped along with this node may never empty its queue. */
static bool is_draining(const struct cursor *cursor)
{
    struct cursor_queue queue = queue_of(cursor);
    return queue.bytes > 0 && !queue.abandoned;
}

bool stream_is_flushed(const struct stream *stream)
{
    bool leaves_mark = stream->tuples.key_type != KEY_NONE;
    const struct cursor *cursor = NULL;
    LIST_FOREACH (cursor, &stream->cursors, link)
        if (is_writing(cursor) || (leaves_mark && is_draining(cursor)))
            return false;
    return true;
}

static bool may_lose_what_was_given(const struct stream *stream)
{
    const struct cursor *cursor = NULL;
    LIST_FOREACH (cursor, &stream->cursors, link) {
        struct cursor_queue queue = queue_of(cursor);
        if ((cursor->resets && is_writing(cursor)) || (queue.abandoned && queue.bytes > 0))
            return true;
    }
    return false;
}

bool stream_mark(const struct stream *stream, char mark[static LIMIT_MARK_BYTES + 1])
{
    const struct tuples *tuples = &stream->tuples;
    uint64_t place = put_out_place(stream);
    if (!stream->output.trusted || tuples->key_type == KEY_NONE || place == 0 ||
        place < tuples->first || may_lose_what_was_given(stream))
        return false;
    struct key key = tuples->dropped_key;
    if (place > tuples->first)
        tuples_key(tuples, place - 1, &key);
    uint64_t recent = tuples_since(tuples, stream->output.ended_ms - stream->options.period_ms);
    mark_write(&key, recent > place_max(place - 1, tuples->first), mark);
    return true;
}

static uint64_t slowest_received_place(const struct stream *stream)
{
    uint64_t place = NO_PLACE;
    const struct cursor *cursor = NULL;
    LIST_FOREACH (cursor, &stream->cursors, link)
        if (is_consumer(cursor) && !cursor->outlived)
            place = place_min(place, received_place(cursor));
    return place;
}

/* While leading, with the slowest consumer at `place`: when the oldest tuple arrived that the
 * output still owes, else now. */
static int64_t oldest_owed_ms(const struct stream *stream, uint64_t place, int64_t now_ms)
{
    const struct output *output = &stream->output;
    const struct tuples *tuples = &stream->tuples;
    bool replay_waits = !output->consumed && output->start < output->replay_end &&
                        now_ms - output->started_ms <= stream->options.period_ms;
    if (replay_waits)
        place = output->start;
    place = place_max(place, output->mark ? output->start : 0);
    place = place_max(place, tuples->first);
    int64_t owed_ms = place < tuples->end ? tuples_get(tuples, place).arrived_ms : now_ms;
    if (gone_place(output, now_ms) != NO_PLACE)
        owed_ms = time_min(owed_ms, output->gone_owed_ms);
    return owed_ms;
}

void output_note_backlog(struct stream *stream, bool waited, int64_t now_ms)
{
    struct output *output = &stream->output;
    if (!output->leading)
        return;
    /* Tuples that were held up before may still be waiting in the log. */
    bool goes_on = waited || oldest_owed_ms(stream, slowest_place(stream, false), now_ms) <
                                 output->backlog_until_ms;
    if (!goes_on || output->backlog_until_ms == TIME_LONG_AGO)
        output->backlog_since_ms = now_ms;
    output->backlog_until_ms = now_ms + stream->options.period_ms;
}

/* Input that was held up has reached the other nodes earlier than it reached this one: at any time
 * since the back-pressure began. */
int64_t stream_behind_ms(const struct stream *stream, int64_t now_ms)
{
    const struct output *output = &stream->output;
    if (!output->leading)
        return 0;
    int64_t owed_ms = oldest_owed_ms(stream, slowest_received_place(stream), now_ms);
    bool held_up = output->backlog_until_ms != TIME_LONG_AGO &&
                   (owed_ms < output->backlog_until_ms || stream_holds_input(stream));
    return now_ms - (held_up ? time_min(owed_ms, output->backlog_since_ms) : owed_ms);
}

bool stream_has_replay(const struct stream *stream)
{
    return replay_start(stream) < stream->tuples.end;
}
