#include "stream/cursor.h"

#include <stdlib.h>

#include "base/check.h"
#include "stream/output.h"
#include "stream/position.h"
#include "stream/resume.h"

struct cursor *cursor_open(struct stream *stream, const struct cursor_request *request,
                           int64_t now_ms, struct error *error)
{
    bool resumes = request->after || request->epoch != 0;
    struct cursor draft = {
        .stream = stream,
        .queue = request->queue,
        .user = request->user,
        .port = request->port,
        .state = resumes ? CURSOR_SEEKING : CURSOR_IDLE,
        .lossy = request->lossy,
        .resets = request->resets,
        .active_ms = now_ms,
    };
    if (resumes && !resume_begin(&draft, request, error))
        return NULL;
    if (request->port == CURSOR_TUPLES &&
        !(stream->output.leading && stream->callbacks->leads(stream->user, now_ms))) {
        error_set(error, ERROR_UNAVAILABLE, "this node does not lead the group");
        return NULL;
    }
    struct cursor *cursor = check_alloc(malloc(sizeof *cursor));
    *cursor = draft;
    LIST_INSERT_HEAD(&stream->cursors, cursor, link);
    stream->seeking_cursors += resumes;
    if (request->after)
        resume_check(cursor, now_ms);
    else if (resumes)
        resume_by_epoch(cursor, request, now_ms);
    else
        output_place_cursor(cursor, request->from, now_ms);
    if (cursor->state == CURSOR_SEEKING)
        stream->callbacks->tick_at(stream->user, now_ms + stream->options.period_ms);
    cursor->wake = request->wake; /* set last, since its owner does not have the cursor yet */
    return cursor;
}

void cursor_close(struct cursor *cursor, int64_t now_ms)
{
    if (cursor && cursor->stream)
        output_end_cursor(cursor, CURSOR_ENDED, NULL, now_ms);
    free(cursor);
}

static enum cursor_state state_inside_line(struct cursor *cursor, int64_t now_ms)
{
    const struct stream *stream = cursor->stream;
    if (cursor->place < stream->tuples.first)
        output_end_cursor(cursor, CURSOR_CUT_OFF, "fell behind inside a line", now_ms);
    else if (position_reads_output(cursor) && !stream->callbacks->guards(stream->user, now_ms))
        output_end_cursor(cursor, CURSOR_CUT_OFF, "was inside a line when the leadership ended",
                          now_ms);
    return cursor->stream ? CURSOR_DATA : cursor->state;
}

static bool may_put_out(const struct cursor *cursor, int64_t now_ms)
{
    const struct stream *stream = cursor->stream;
    if (!stream->output.finishing)
        return stream->callbacks->leads(stream->user, now_ms);
    return cursor->place < stream->output.finish_end &&
           stream->callbacks->may_finish(stream->user, now_ms);
}

static enum cursor_state find_state(struct cursor *cursor, int64_t now_ms)
{
    const struct stream *stream = cursor->stream;
    if (cursor->state != CURSOR_IDLE)
        return cursor->state;
    CHECK(stream);
    if (cursor->offset > 0)
        return state_inside_line(cursor, now_ms);

    if (cursor->leadership_ended && cursor->port == CURSOR_TUPLES) {
        output_end_cursor(cursor, CURSOR_ENDED, NULL, now_ms);
        return CURSOR_ENDED;
    }
    if (!position_may_begin_line(cursor))
        return CURSOR_IDLE;
    position_skip_ahead(cursor);
    if (cursor->place == stream->tuples.end)
        return CURSOR_IDLE;
    return !position_reads_output(cursor) || may_put_out(cursor, now_ms) ? CURSOR_DATA
                                                                         : CURSOR_IDLE;
}

static enum cursor_state find_run(struct cursor *cursor, size_t max_bytes, int64_t now_ms,
                                  struct cursor_run *run)
{
    enum cursor_state state = find_state(cursor, now_ms);
    cursor->wants_wake = state != CURSOR_DATA;
    *run = (struct cursor_run){0};
    if (state != CURSOR_DATA)
        return state;

    const struct tuples *tuples = &cursor->stream->tuples;
    struct tuple first = tuples_get(tuples, cursor->place);
    uint64_t end = cursor->place + 1;
    if (cursor->offset == 0)
        end = tuples_run_end(tuples, cursor->place, max_bytes);
    if (!position_reads_output(cursor))
        end = tuples_skip_role(tuples, cursor->place, end, first.led);
    else if (cursor->offset == 0 && cursor->stream->output.finishing)
        end = place_min(end, cursor->stream->output.finish_end);
    struct tuple last = tuples_get(tuples, end - 1);

    run->bytes = first.line + cursor->offset;
    cursor->run_end = end;
    cursor->run_size = (size_t)(last.line - run->bytes + (ptrdiff_t)last.size + 1);
    run->size = cursor->run_size < max_bytes ? cursor->run_size : max_bytes;
    return CURSOR_DATA;
}

enum cursor_state cursor_peek(struct cursor *cursor, size_t max_bytes, int64_t now_ms,
                              struct cursor_run *run)
{
    const struct stream *stream = cursor->stream;
    if (stream && cursor->given < cursor->place &&
        (cursor->leadership_ended || (stream->output.finishing && stream->output.leading)))
        stream->callbacks->tick_at(stream->user, now_ms); /* it may be finished or flushed now */
    cursor->given = cursor->place;
    return find_run(cursor, max_bytes, now_ms, run);
}

enum cursor_state cursor_peek_tuple(struct cursor *cursor, int64_t now_ms, struct cursor_run *run,
                                    struct key *key)
{
    enum cursor_state state = find_run(cursor, 1, now_ms, run);
    if (state == CURSOR_DATA) {
        run->size = cursor->run_size;
        tuples_key(&cursor->stream->tuples, cursor->place, key);
    }
    return state;
}

void cursor_advance(struct cursor *cursor, size_t size, int64_t now_ms)
{
    if (size == 0)
        return;
    struct stream *stream = cursor->stream;
    CHECK(stream && size <= cursor->run_size);
    const struct tuples *tuples = &stream->tuples;
    uint64_t before = cursor->place;
    if (size == cursor->run_size) {
        cursor->place = cursor->run_end;
        cursor->offset = 0;
    } else {
        size_t taken = cursor->offset + size;
        struct tuple first = tuples_get(tuples, before);
        if (taken > first.size)
            cursor->place = tuples_run_end(tuples, before, taken);
        cursor->offset = (size_t)(first.line + taken - tuples_get(tuples, cursor->place).line);
    }
    cursor->run_size = 0;
    cursor->active_ms = now_ms;
    stream->delivered_bytes += cursor->lossy ? 0 : size;

    /* A producer may be waiting for this cursor to be done with the oldest block. */
    uint64_t block_end = tuples_oldest_block_end(tuples);
    if (before < block_end && (cursor->place >= block_end || cursor->leadership_ended))
        wake_producers(stream);
}

uint64_t cursor_position(const struct cursor *cursor)
{
    return place_max(cursor->place, cursor->min_place);
}

bool cursor_is_cut_off(const struct cursor *cursor)
{
    return cursor->state == CURSOR_CUT_OFF;
}

bool cursor_is_caught_up(const struct cursor *cursor)
{
    const struct stream *stream = cursor->stream;
    return stream && cursor->wants_wake && cursor->state == CURSOR_IDLE &&
           position_may_begin_line(cursor) && cursor->place == stream->tuples.end;
}

void cursor_explain(const struct cursor *cursor, struct error *error)
{
    char json[KEY_JSON_SIZE];
    if (cursor->state == CURSOR_GAP && cursor->after.type == KEY_NONE)
        error_set(error, ERROR_CONFLICT, "%s", cursor->cause);
    else if (cursor->state == CURSOR_GAP || cursor->state == CURSOR_AHEAD)
        error_set(error, ERROR_CONFLICT, "key %.300s %s", key_to_json(&cursor->after, json),
                  cursor->cause);
    else
        error_set(error, ERROR_UNAVAILABLE, "the consumer %s",
                  cursor->cause ? cursor->cause : "was not cut off");
}
