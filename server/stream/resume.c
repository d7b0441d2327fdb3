/* `after=KEY` is served only where the log can show that nothing is missing. */
#include "stream/internal.h"

static bool has_type(const struct tuples *tuples, const struct key *key)
{
    return tuples->key_type == key->type;
}

enum resume_result resume_find(const struct stream *stream, const struct key *key, uint64_t *place)
{
    const struct tuples *tuples = &stream->tuples;
    if (!has_type(tuples, key))
        return tuples->end == 0 ? RESUME_NOT_YET : RESUME_MISSED;
    if (tuples->first > 0 && key_compare(&tuples->dropped_key, key) == 0) {
        *place = tuples->first;
        return RESUME_FOUND;
    }
    if (admit_uses_index(stream)) {
        if (!index_find(&stream->index, tuples, key, index_hash(key, stream->pool->seed), place))
            return RESUME_NOT_YET;
        ++*place;
        return RESUME_FOUND;
    }
    struct key held;
    tuples_last_key(tuples, &held);
    if (key_compare(&held, key) < 0)
        return RESUME_NOT_YET;
    *place = tuples_above(tuples, key);
    if (*place == tuples->first)
        return RESUME_MISSED;
    tuples_key(tuples, *place - 1, &held);
    return key_compare(&held, key) == 0 ? RESUME_FOUND : RESUME_MISSED;
}

/* With rising keys, a key that was passed over will do if the log has all that is above it. */
static bool holds_all_above(const struct tuples *tuples, const struct key *key)
{
    if (tuples->first > 0)
        return key_compare(&tuples->dropped_key, key) <= 0;
    struct key first;
    tuples_key(tuples, 0, &first);
    return key_compare(&first, key) <= 0 ||
           (key->type == KEY_INTEGER && first.integer - 1 == key->integer);
}

/* Gives `after` the type of the stream's keys, once that is known. */
static bool settle_type(struct key *after, const struct tuples *tuples)
{
    if (tuples->key_type != KEY_INTEGER || after->type == KEY_INTEGER)
        return true;
    return key_from_text(after, KEY_INTEGER, after->bytes, after->size);
}

bool resume_begin(struct cursor *cursor, const struct cursor_request *request, struct error *error)
{
    const struct stream *stream = cursor->stream;
    if (request->port != CURSOR_TUPLES)
        return error_set(error, ERROR_INVALID, "after works on tuples only, not on a port");
    if (stream->path.count == 0)
        return error_set(error, ERROR_INVALID, "after needs a key, and this group has none");
    if (!key_from_text(&cursor->after, KEY_STRING, request->after, request->after_size))
        return error_set(error, ERROR_INVALID, "after is longer than %d bytes", LIMIT_KEY_BYTES);
    if (!settle_type(&cursor->after, &stream->tuples))
        return error_set(error, ERROR_INVALID,
                         "after must be a 64-bit integer, like this group's key \"%s\"",
                         stream->options.key);
    return true;
}

static void give_up(struct cursor *cursor, int64_t now_ms)
{
    const struct stream *stream = cursor->stream;
    if (!admit_uses_index(stream) || stream->tuples.end == 0)
        cursor_end(cursor, CURSOR_AHEAD, "is ahead of this node's feed", now_ms);
    else if (stream->tuples.first > 0)
        cursor_end(cursor, CURSOR_GAP, "is not held, so tuples after it may be missing", now_ms);
    else
        cursor_end(cursor, CURSOR_AHEAD, "is ahead of this node's feed, or from before it began",
                   now_ms);
}

void resume_seek(struct cursor *cursor, int64_t now_ms)
{
    struct stream *stream = cursor->stream;
    if (!settle_type(&cursor->after, &stream->tuples)) {
        cursor->after.type = KEY_STRING;
        cursor_end(cursor, CURSOR_AHEAD, "is no integer, unlike this group's keys", now_ms);
        return;
    }
    uint64_t place = 0;
    enum resume_result result = resume_find(stream, &cursor->after, &place);
    if (result == RESUME_NOT_YET) {
        if (now_ms >= cursor->active_ms + stream->options.period_ms)
            give_up(cursor, now_ms);
    } else if (result == RESUME_MISSED && !holds_all_above(&stream->tuples, &cursor->after)) {
        cursor_end(cursor, CURSOR_GAP,
                   "is older than what this node holds, so tuples may be missing", now_ms);
    } else {
        stream->seekers--;
        cursor->state = CURSOR_IDLE;
        cursor->active_ms = now_ms;
        cursor_move(cursor, place);
        output_cursor_came(cursor);
        cursor_wake(cursor);
    }
}

int64_t resume_look(struct stream *stream, int64_t now_ms)
{
    int64_t next_ms = output_look_for_mark(stream, now_ms);
    struct cursor *next = stream->seekers ? LIST_FIRST(&stream->cursors) : NULL;
    for (struct cursor *cursor = next; cursor; cursor = next) {
        next = LIST_NEXT(cursor, link);
        if (cursor->state == CURSOR_SEEKING)
            resume_seek(cursor, now_ms);
        if (cursor->state == CURSOR_SEEKING)
            next_ms = time_min(next_ms, cursor->active_ms + stream->options.period_ms);
    }
    return next_ms;
}
