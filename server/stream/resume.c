#include "stream/resume.h"

#include <string.h>

#include "stream/key_reader.h"
#include "stream/lookup.h"
#include "stream/mark.h"
#include "stream/output.h"
#include "stream/position.h"

/* With rising keys, a key that is not held will do if every tuple above it is. */
static bool holds_all_above(const struct tuples *tuples, const struct key *key)
{
    if (tuples->first > 0)
        return key_compare(tuples->dropped_key, key) <= 0;
    struct key first;
    tuples_key(tuples, 0, &first);
    return key_compare(&first, key) <= 0 ||
           (key->type == KEY_INTEGER && first.integer - 1 == key->integer);
}

static bool check_position(const struct stream *stream, const struct cursor_request *request,
                           struct error *error)
{
    bool may_lack = false;
    return request->position <= stream->tuples.end ||
           stream->callbacks->kept_up_in_ms(stream->user, request->epoch, &may_lack) !=
               TIME_NEVER ||
           error_set(error, ERROR_INVALID, "position is beyond the tuples of this epoch");
}

bool resume_begin(struct cursor *cursor, const struct cursor_request *request, struct error *error)
{
    const struct stream *stream = cursor->stream;
    if (request->port != CURSOR_TUPLES)
        return error_set(error, ERROR_INVALID, "%s works on tuples only, not on a port",
                         request->after ? "after" : "epoch");
    if (!request->after)
        return check_position(stream, request, error);
    cursor->digest_ms = request->digest_ms;
    if (!fingerprints_copy(cursor->digest, cursor->order, request->digest, request->order, error))
        return false;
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

static void put_in_service(struct cursor *cursor, uint64_t place, int64_t now_ms)
{
    cursor->stream->seeking_cursors--;
    cursor->state = CURSOR_IDLE;
    cursor->active_ms = now_ms;
    cursor->place = cursor->given = place;
    output_add_cursor(cursor);
    wake_cursor(cursor);
}

void resume_by_epoch(struct cursor *cursor, const struct cursor_request *request, int64_t now_ms)
{
    const struct stream *stream = cursor->stream;
    const struct tuples *tuples = &stream->tuples;
    bool may_lack = false;
    int64_t kept_up_ms = stream->callbacks->kept_up_in_ms(stream->user, request->epoch, &may_lack);
    uint64_t place = request->position;
    bool dropped = place < tuples->first;
    if (kept_up_ms != TIME_NEVER) {
        int64_t window_ms = kept_up_ms - stream->options.period_ms;
        place = tuples_since(tuples, window_ms);
        dropped = tuples_dropped_since(tuples, window_ms);
        may_lack |= stream->output.has_gap;
    }
    if (dropped)
        output_end_and_wake(cursor, CURSOR_GAP,
                            "this node has dropped tuples that the consumer may not have had",
                            now_ms);
    else if (may_lack)
        output_end_and_wake(cursor, CURSOR_GAP,
                            "an earlier leader may have had tuples that this node lacks", now_ms);
    else
        put_in_service(cursor, place, now_ms);
}

/* A feed that has started again uses its keys again. Lines are compared only where that can be so,
 * because collectors that stamp their own times give each node another line for one key. */
static bool is_another_feed(const struct cursor *cursor, enum lookup_result result, uint64_t place)
{
    const struct tuples *tuples = &cursor->stream->tuples;
    if (!cursor->digest[0] || tuples->began_ms <= cursor->digest_ms || place <= tuples->first)
        return false;
    char held[FINGERPRINT_LINE_SIZE];
    struct tuple tuple = tuples_get(tuples, place - 1);
    fingerprint_line(tuple.line, tuple.size, held);
    return result != LOOKUP_FOUND || strcmp(held, cursor->digest) != 0;
}

/* A consumer that brings no evidence of its own is judged by the last leader's. */
static bool is_in_another_order(const struct cursor *cursor, uint64_t place)
{
    const struct stream *stream = cursor->stream;
    if (!lookup_uses_index(stream))
        return false;
    return cursor->order[0] ? !fingerprint_order_matches(&stream->tuples, place, cursor->order)
                            : place <= stream->output.reordered_end;
}

/* Why tuples may be missing if the cursor goes on at `place`, or NULL. */
static const char *find_gap(const struct cursor *cursor, enum lookup_result result, uint64_t place)
{
    if (result == LOOKUP_MISSED && !holds_all_above(&cursor->stream->tuples, &cursor->after))
        return "is older than what this node holds, so tuples may be missing";
    if (is_another_feed(cursor, result, place))
        return "had another line than this node was fed, so the feed has started again";
    if (is_in_another_order(cursor, place))
        return "follows other keys on this node, so the feeds differ in order and tuples may be "
               "missing";
    return NULL;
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
        return;
    }
    const char *gap = find_gap(cursor, result, place);
    if (gap)
        output_end_and_wake(cursor, CURSOR_GAP, gap, now_ms);
    else
        put_in_service(cursor, place, now_ms);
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
