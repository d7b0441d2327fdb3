#include <stdlib.h>
#include <string.h>

#include "base/check.h"
#include "stream/internal.h"

static void adopt_options(struct stream *stream, const struct stream_options *options)
{
    stream->options = *options;
    bool parsed = scan_path_parse(&stream->path, stream->options.key, NULL);
    CHECK(parsed);
}

struct stream *stream_new(struct memory_budget *pool, const struct stream_options *options,
                          const struct stream_callbacks *host, void *user, struct error *error)
{
    if (!stream_options_check(options, error))
        return NULL;
    struct stream *stream = check_alloc(calloc(1, sizeof *stream));
    stream->pool = pool;
    stream->host = host;
    stream->user = user;
    stream->held_since_ms = TIME_NEVER;
    stream->ceiling_until_ms = TIME_LONG_AGO;
    adopt_options(stream, options);
    room_enter(stream);
    return stream;
}

void stream_free(struct stream *stream)
{
    if (!stream)
        return;
    struct cursor *cursor = NULL;
    LIST_FOREACH (cursor, &stream->cursors, link) {
        /* A changeover port that is still owed tuples must not take this for a clean end. */
        bool owed = !cursor_reads_output(cursor) && cursor_is_owed(cursor) &&
                    cursor->place < stream->tuples.end;
        cursor->state = owed || cursor->offset > 0 ? CURSOR_CUT_OFF : CURSOR_ENDED;
        cursor->cause = "had not taken everything when this node left the group";
        cursor->stream = NULL;
        cursor->wake(cursor->user);
    }
    producers_wake(stream);
    struct producer *producer = NULL;
    LIST_FOREACH (producer, &stream->producers, link)
        producer->stream = NULL;
    room_leave(stream);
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
         (options->key[0] && options->key_order != old->key_order)))
        return error_set(error, ERROR_CONFLICT,
                         "format, key and key-order cannot change once tuples have arrived; "
                         "leave the group first");
    adopt_options(stream, options);
    producers_wake(stream);
    stream->host->tick_at(stream->user, TIME_LONG_AGO);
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
        .accepted_bytes = stream->counts.accepted_bytes,
        .duplicates = stream->counts.duplicates,
        .skipped = stream->counts.skipped,
        .dropped = stream->counts.dropped,
        .delivered_bytes = stream->counts.delivered_bytes,
        .consumers_cut_off = stream->counts.consumers_cut_off,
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

const char *stream_recent(const struct stream *stream, uint64_t back, size_t *size)
{
    if (back >= stream->tuples.end - stream->tuples.first)
        return NULL;
    struct tuple tuple = tuples_get(&stream->tuples, stream->tuples.end - 1 - back);
    *size = tuple.size;
    return tuple.line;
}

int64_t stream_tick(struct stream *stream, int64_t now_ms)
{
    int64_t next_ms = resume_look(stream, now_ms);
    return time_min(next_ms, room_tick(stream, now_ms));
}

bool stream_holds_input(const struct stream *stream)
{
    const struct producer *producer = NULL;
    LIST_FOREACH (producer, &stream->producers, link)
        if (producer->waiting)
            return true;
    return false;
}
