/* One consumer's place in a stream. Reading is peek, write, advance, and again:
 *
 *     while (cursor_peek(cursor, max_bytes, now_ms, &run) == CURSOR_DATA)
 *         cursor_advance(cursor, write(fd, run.bytes, run.size), now_ms);
 *
 * Peek again as soon as what was advanced over has left the process, and not before: only then
 * does it count as given, for the mark. Each peek checks the lease, so write at once. */
#pragma once

#include "stream/stream.h"

/* Points into the stored tuples, and is valid until the next call on any stream. */
struct cursor_run {
    const char *bytes;
    size_t size;
};

/* Fails with ERROR_INVALID for a place to resume at that this stream cannot have, and with
 * ERROR_UNAVAILABLE for CURSOR_TUPLES on a node that does not lead. */
struct cursor *cursor_open(struct stream *stream, const struct cursor_request *request,
                           int64_t now_ms, struct error *error);

/* Safe after the stream has gone. */
void cursor_close(struct cursor *cursor, int64_t now_ms);

/* With CURSOR_DATA, `run` has 1 to `max_bytes` bytes: whole lines with their newlines, unless a
 * single line is longer than that. Peeking takes nothing, so it also serves to ask the state. */
enum cursor_state cursor_peek(struct cursor *cursor, size_t max_bytes, int64_t now_ms,
                              struct cursor_run *run);

/* The same for one tuple, or what is left of it, with its key (KEY_NONE in a stream without).
 * It counts nothing as given, so that tuples can be gathered: call cursor_peek() once they are out.
 */
enum cursor_state cursor_peek_tuple(struct cursor *cursor, int64_t now_ms, struct cursor_run *run,
                                    struct key *key);

/* Takes the first `size` bytes of the run just peeked. */
void cursor_advance(struct cursor *cursor, size_t size, int64_t now_ms);

/* The number of the next tuple, among all that this stream has accepted. While a mark is awaited,
 * the cursor may yet start later than that. */
uint64_t cursor_position(const struct cursor *cursor);

/* Asks without peeking, for when earlier bytes have not left the process yet. */
bool cursor_is_cut_off(const struct cursor *cursor);

/* Whether the cursor has been given all that the stream holds for it, at its last peek. */
bool cursor_is_caught_up(const struct cursor *cursor);

/* After GAP, AHEAD or CUT_OFF: the cause in words. The keys held are in stream_stats(). */
void cursor_explain(const struct cursor *cursor, struct error *error);
