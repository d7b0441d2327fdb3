#include "stream/stream.h"

#include <stdlib.h>
#include <string.h>

#include "base/check.h"
#include "stream/consumers.h"
#include "stream/eviction.h"
#include "stream/mark.h"
#include "stream/output.h"
#include "stream/position.h"
#include "stream/resume.h"

static void adopt_options(struct stream *stream, const struct stream_options *options)
{
    stream->options = stream_options_in_effect(options);
    CHECK(key_spec_parse(&stream->key_spec, stream->options.key, NULL));
}

struct stream *stream_new(struct memory_budget *budget, const struct stream_options *options,
                          const struct stream_callbacks *callbacks, void *user, struct error *error)
{
    if (!stream_options_check(options, error))
        return NULL;
    struct stream *stream = check_alloc(calloc(1, sizeof *stream));
    stream->budget = budget;
    stream->callbacks = callbacks;
    stream->user = user;
    stream->blocked_since_ms = TIME_NEVER;
    stream->shrink_until_ms = TIME_LONG_AGO;
    adopt_options(stream, options);
    memory_budget_add(stream);
    return stream;
}

void stream_free(struct stream *stream)
{
    if (!stream)
        return;
    struct cursor *cursor = NULL;
    LIST_FOREACH (cursor, &stream->cursors, link) {
        /* A WHEN port that is still owed tuples must not take this for a clean end. */
        bool owed = !position_reads_output(cursor) && position_is_owed(cursor) &&
                    cursor->place < stream->tuples.end;
        cursor->state = owed || cursor->offset > 0 ? CURSOR_CUT_OFF : CURSOR_ENDED;
        cursor->cause = "had not taken everything when this node left the group";
        cursor->stream = NULL;
        cursor->wake(cursor->user);
    }
    wake_producers(stream);
    struct producer *producer = NULL;
    LIST_FOREACH (producer, &stream->producers, link)
        producer->stream = NULL;
    memory_budget_remove(stream);
    tuples_free(&stream->tuples);
    index_clear(&stream->index);
    free(stream->output.mark);
    free(stream);
}

bool stream_configure(struct stream *stream, const struct stream_options *options,
                      struct error *error)
{
    if (!stream_options_check(options, error))
        return false;
    const struct stream_options *old = &stream->options;
    if (stream->tuples.end > 0 &&
        (options->format != old->format || strcmp(options->key, old->key) != 0 ||
         (options->journal_ms > 0) != (old->journal_ms > 0) ||
         (options->key[0] && stream_options_in_effect(options).key_order != old->key_order)))
        return error_set(error, ERROR_CONFLICT,
                         "format, key and key-order cannot change once tuples have arrived, nor "
                         "can journal be turned on or off; leave the group first");
    if (stream->tuples.end == 0)
        stream->tuples.key_bytes = 0; /* a tuple that found no space may have reserved some */
    adopt_options(stream, options);
    wake_producers(stream);
    stream->callbacks->tick_at(stream->user, TIME_LONG_AGO);
    return true;
}

const struct stream_options *stream_options(const struct stream *stream)
{
    return &stream->options;
}

struct stream_stats stream_stats(const struct stream *stream)
{
    const struct tuples *tuples = &stream->tuples;
    struct stream_stats stats = {
        .accepted = tuples->end,
        .accepted_bytes = stream->accepted_bytes,
        .duplicates = stream->duplicates,
        .conflicts = stream->conflicts,
        .skipped = stream->skipped,
        .dropped = stream->dropped,
        .lost = stream->lost,
        .replay_gaps = stream->replay_gaps,
        .delivered_bytes = stream->delivered_bytes,
        .consumers_cut_off = stream->consumers_cut_off,
        .held_tuples = tuples->end - tuples->first,
        .memory_bytes = stream->charged_bytes,
    };
    const struct producer *producer = NULL;
    LIST_FOREACH (producer, &stream->producers, link)
        stats.producers++;
    const struct cursor *cursor = NULL;
    LIST_FOREACH (cursor, &stream->cursors, link)
        stats.consumers += !cursor->lossy;
    if (stats.held_tuples > 0) {
        stats.oldest_ms = tuples_get(tuples, tuples->first).arrived_ms;
        stats.newest_ms = tuples_get(tuples, tuples->end - 1).arrived_ms;
        tuples_key(tuples, tuples->first, &stats.oldest_key);
        tuples_key(tuples, tuples->end - 1, &stats.newest_key);
    }
    return stats;
}

int64_t stream_tick(struct stream *stream, int64_t now_ms)
{
    int64_t next_ms = resume_check_all(stream, now_ms);
    return time_min(next_ms, eviction_tick(stream, now_ms));
}

void stream_lead(struct stream *stream, const char *mark, int64_t now_ms)
{
    output_begin(stream, now_ms);
    if (stream->options.journal_ms > 0 || !mark_await(stream, mark, now_ms))
        output_start_at(stream, stream->output.start, now_ms);
}

void stream_step_down(struct stream *stream, int64_t now_ms)
{
    output_end(stream, now_ms);
    struct cursor *next = LIST_FIRST(&stream->cursors);
    for (struct cursor *cursor = next; cursor; cursor = next) {
        next = LIST_NEXT(cursor, link);
        if (cursor->state == CURSOR_SEEKING) {
            output_end_and_wake(cursor, CURSOR_ENDED, NULL, now_ms);
        } else if (position_reads_output(cursor)) {
            if (cursor->offset == 0 && cursor->place < cursor->min_place)
                cursor->place = cursor->given = cursor->min_place;
            cursor->leadership_ended = true;
            if (cursor->port == CURSOR_TUPLES)
                wake_cursor(cursor);
        }
    }
    wake_producers(stream);
}

bool stream_is_flushed(const struct stream *stream)
{
    return consumers_are_flushed(stream);
}

bool stream_mark(const struct stream *stream, enum mark_verdict verdict,
                 char mark[static LIMIT_MARK_BYTES + 1])
{
    return mark_make(stream, verdict, mark);
}

bool stream_holds_input(const struct stream *stream)
{
    return stream->waiting_producers > 0;
}

bool stream_has_replay(const struct stream *stream)
{
    return output_replay_start(stream) < stream->tuples.end;
}
