#include "stream/resume.h"

#include "stream/key_reader.h"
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

bool resume_begin(struct cursor *cursor, const struct cursor_request *request, struct error *error)
{
    const struct stream *stream = cursor->stream;
    if (request->port != CURSOR_TUPLES)
        return error_set(error, ERROR_INVALID, "after works on tuples only, not on a port");
    if (stream->key_spec.kind == KEY_SPEC_NONE)
        return error_set(error, ERROR_INVALID, "after needs a key, and this group has none");
    if (!key_from_text(&cursor->after, KEY_STRING, request->after, request->after_size))
        return error_set(error, ERROR_INVALID, "after is longer than %d bytes", LIMIT_KEY_BYTES);
    const char *wanted =
        key_of_user_text(&stream->key_spec, stream->tuples.key_type, &cursor->after);
    return !wanted ||
           error_set(error, ERROR_INVALID, "after must be %s, like this group's key \"%s\"", wanted,
                     stream->options.key);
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
    /* The type of a single field is known only once a tuple has arrived. */
    enum key_type type = stream->tuples.key_type;
    if (key_of_user_text(&stream->key_spec, type, &cursor->after)) {
        output_end_and_wake(cursor, CURSOR_AHEAD,
                            type == KEY_INTEGER ? "is no integer, unlike this group's keys"
                                                : "is no number, unlike this group's keys",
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
