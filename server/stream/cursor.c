#include <stdlib.h>

#include "base/check.h"
#include "stream/internal.h"

bool cursor_reads_output(const struct cursor *cursor)
{
    return cursor->port == CURSOR_TUPLES || cursor->port == CURSOR_OUT;
}

void cursor_move(struct cursor *cursor, uint64_t place)
{
    cursor->place = cursor->given = place;
}

/* Passes over tuples that are gone, and on a changeover port over those of the other role. */
static void skip_ahead(struct cursor *cursor)
{
    const struct tuples *tuples = &cursor->stream->tuples;
    if (cursor->offset > 0)
        return;
    uint64_t floor = place_max(cursor->floor, tuples->first);
    if (cursor->place < floor)
        cursor_move(cursor, floor);
    if (!cursor_reads_output(cursor))
        cursor->place = tuples_skip_role(tuples, cursor->place, tuples->end,
                                         cursor->port == CURSOR_WHEN_NOT_LEADER);
}

/* Whether a new line may be begun, as far as the stream knows. */
static bool is_switched_on(const struct cursor *cursor)
{
    if (!cursor_reads_output(cursor))
        return true;
    return cursor->stream->output.leading && !cursor->awaits_start && !cursor->outlived;
}

bool cursor_is_owed(struct cursor *cursor)
{
    if (cursor->lossy || cursor->state != CURSOR_IDLE)
        return false;
    if (cursor->offset == 0 && cursor_reads_output(cursor) &&
        (!cursor->stream->output.leading || cursor->outlived))
        return false;
    skip_ahead(cursor);
    return true;
}

void cursor_wake(struct cursor *cursor)
{
    if (cursor->asleep) {
        cursor->asleep = false;
        cursor->wake(cursor->user);
    }
}

void cursors_wake(struct stream *stream)
{
    struct cursor *cursor = NULL;
    LIST_FOREACH (cursor, &stream->cursors, link) {
        if (!cursor->asleep || cursor->state != CURSOR_IDLE || !is_switched_on(cursor))
            continue;
        skip_ahead(cursor);
        if (cursor->place < stream->tuples.end)
            cursor_wake(cursor);
    }
}

static void detach(struct cursor *cursor, enum cursor_state state, const char *cause,
                   int64_t now_ms)
{
    struct stream *stream = cursor->stream;
    LIST_REMOVE(cursor, link);
    if (cursor->state == CURSOR_SEEKING)
        stream->seekers--;
    else
        output_cursor_left(cursor, now_ms);
    cursor->stream = NULL;
    cursor->state = state;
    cursor->cause = cause;
    producers_wake(stream);
}

void cursor_end(struct cursor *cursor, enum cursor_state state, const char *cause, int64_t now_ms)
{
    detach(cursor, state, cause, now_ms);
    if (cursor->wake)
        cursor->wake(cursor->user);
}

struct cursor *cursor_open(struct stream *stream, const struct cursor_request *request,
                           int64_t now_ms, struct error *error)
{
    struct cursor draft = {
        .stream = stream,
        .queue = request->queue,
        .user = request->user,
        .port = request->port,
        .state = request->after ? CURSOR_SEEKING : CURSOR_IDLE,
        .lossy = request->lossy,
        .resets = request->resets,
        .active_ms = now_ms,
    };
    if (request->after && !resume_begin(&draft, request, error))
        return NULL;
    if (request->port == CURSOR_TUPLES &&
        !(stream->output.leading && stream->host->leads(stream->user, now_ms))) {
        error_set(error, ERROR_UNAVAILABLE, "this node does not lead the group");
        return NULL;
    }
    struct cursor *cursor = check_alloc(malloc(sizeof *cursor));
    *cursor = draft;
    LIST_INSERT_HEAD(&stream->cursors, cursor, link);
    if (request->after) {
        stream->seekers++;
        resume_seek(cursor, now_ms);
    } else {
        output_place_cursor(cursor, request->from, now_ms);
    }
    if (cursor->state == CURSOR_SEEKING)
        stream->host->tick_at(stream->user, now_ms + stream->options.period_ms);
    cursor->wake = request->wake; /* not earlier: its owner does not have the cursor yet */
    return cursor;
}

void cursor_close(struct cursor *cursor, int64_t now_ms)
{
    if (cursor && cursor->stream)
        detach(cursor, CURSOR_ENDED, NULL, now_ms);
    free(cursor);
}

static enum cursor_state state_inside_line(struct cursor *cursor, int64_t now_ms)
{
    const struct stream *stream = cursor->stream;
    if (cursor->place < stream->tuples.first)
        detach(cursor, CURSOR_CUT_OFF, "fell behind inside a line", now_ms);
    else if (cursor_reads_output(cursor) && !stream->host->guards(stream->user, now_ms))
        detach(cursor, CURSOR_CUT_OFF, "was inside a line when the leadership ended", now_ms);
    return cursor->stream ? CURSOR_DATA : cursor->state;
}

static enum cursor_state find_state(struct cursor *cursor, int64_t now_ms)
{
    const struct stream *stream = cursor->stream;
    if (cursor->state != CURSOR_IDLE)
        return cursor->state;
    CHECK(stream);
    if (cursor->offset > 0)
        return state_inside_line(cursor, now_ms);

    if (cursor->outlived && cursor->port == CURSOR_TUPLES) {
        detach(cursor, CURSOR_ENDED, NULL, now_ms);
        return CURSOR_ENDED;
    }
    if (!is_switched_on(cursor))
        return CURSOR_IDLE;
    skip_ahead(cursor);
    if (cursor->place == stream->tuples.end)
        return CURSOR_IDLE;
    bool allowed = !cursor_reads_output(cursor) || stream->host->leads(stream->user, now_ms);
    return allowed ? CURSOR_DATA : CURSOR_IDLE;
}

static enum cursor_state find_run(struct cursor *cursor, size_t max_bytes, int64_t now_ms,
                                  struct cursor_run *run)
{
    enum cursor_state state = find_state(cursor, now_ms);
    cursor->asleep = state != CURSOR_DATA;
    *run = (struct cursor_run){0};
    if (state != CURSOR_DATA)
        return state;

    const struct tuples *tuples = &cursor->stream->tuples;
    struct tuple first = tuples_get(tuples, cursor->place);
    uint64_t end = cursor->place + 1;
    if (cursor->offset == 0)
        end = tuples_run_end(tuples, cursor->place, max_bytes);
    if (!cursor_reads_output(cursor))
        end = tuples_skip_role(tuples, cursor->place, end, first.led);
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
    if (stream && cursor->outlived && cursor->given < cursor->place)
        stream->host->tick_at(stream->user, now_ms); /* it may be settled now */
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
    stream->counts.delivered_bytes += cursor->lossy ? 0 : size;

    uint64_t block_end = tuples_oldest_block_end(tuples);
    if (before < block_end && (cursor->place >= block_end || cursor->outlived))
        producers_wake(stream);
}

bool cursor_is_cut_off(const struct cursor *cursor)
{
    return cursor->state == CURSOR_CUT_OFF;
}

bool cursor_is_caught_up(const struct cursor *cursor)
{
    const struct stream *stream = cursor->stream;
    return stream && cursor->asleep && cursor->state == CURSOR_IDLE && is_switched_on(cursor) &&
           cursor->place == stream->tuples.end;
}

void cursor_explain(const struct cursor *cursor, struct error *error)
{
    char json[KEY_JSON_SIZE];
    if (cursor->state == CURSOR_GAP || cursor->state == CURSOR_AHEAD)
        error_set(error, ERROR_CONFLICT, "key %.300s %s", key_to_json(&cursor->after, json),
                  cursor->cause);
    else
        error_set(error, ERROR_UNAVAILABLE, "the consumer %s",
                  cursor->cause ? cursor->cause : "was not cut off");
}
