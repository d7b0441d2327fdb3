#include "stream/resume.h"

#include "stream/lookup.h"
#include "stream/mark.h"
#include "stream/output.h"
#include "stream/position.h"

/* With rising keys, a key that is not held will do if every tuple above it is. */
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
static bool convert_to_key_type(struct key *after, const struct tuples *tuples)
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
    if (!convert_to_key_type(&cursor->after, &stream->tuples))
        return error_set(error, ERROR_INVALID,
                         "after must be a 64-bit integer, like this group's key \"%s\"",
                         stream->options.key);
    return true;
}

static void give_up(struct cursor *cursor, int64_t now_ms)
{
    const struct stream *stream = cursor->stream;
    if (!lookup_uses_index(stream) || stream->tuples.end == 0)
        output_end_and_wake(cursor, CURSOR_AHEAD, "is ahead of this node's feed", now_ms);
    else if (stream->tuples.first > 0)
        output_end_and_wake(cursor, CURSOR_GAP, "is not held, so tuples after it may be missing",
                            now_ms);
    else
        output_end_and_wake(cursor, CURSOR_AHEAD,
                            "is ahead of this node's feed, or from before it began", now_ms);
}

void resume_check(struct cursor *cursor, int64_t now_ms)
{
    struct stream *stream = cursor->stream;
    if (!convert_to_key_type(&cursor->after, &stream->tuples)) {
        cursor->after.type = KEY_STRING;
        output_end_and_wake(cursor, CURSOR_AHEAD, "is no integer, unlike this group's keys",
                            now_ms);
        return;
    }
    uint64_t place = 0;
    enum lookup_result result = lookup_place_after(stream, &cursor->after, &place);
    if (result == LOOKUP_NOT_YET) {
        if (now_ms >= cursor->active_ms + stream->options.period_ms)
            give_up(cursor, now_ms);
    } else if (result == LOOKUP_MISSED && !holds_all_above(&stream->tuples, &cursor->after)) {
        output_end_and_wake(cursor, CURSOR_GAP,
                            "is older than what this node holds, so tuples may be missing", now_ms);
    } else {
        stream->seeking_cursors--;
        cursor->state = CURSOR_IDLE;
        cursor->active_ms = now_ms;
        cursor->place = cursor->given = place;
        output_add_cursor(cursor);
        wake_cursor(cursor);
    }
}

int64_t resume_check_all(struct stream *stream, int64_t now_ms)
{
    int64_t next_ms = mark_check(stream, now_ms);
    struct cursor *next = stream->seeking_cursors ? LIST_FIRST(&stream->cursors) : NULL;
    for (struct cursor *cursor = next; cursor; cursor = next) {
        next = LIST_NEXT(cursor, link);
        if (cursor->state == CURSOR_SEEKING)
            resume_check(cursor, now_ms);
        if (cursor->state == CURSOR_SEEKING)
            next_ms = time_min(next_ms, cursor->active_ms + stream->options.period_ms);
    }
    return next_ms;
}
