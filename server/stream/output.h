/* Where the output of a leadership starts, and how far it has been delivered. In doubt it goes
 * back further, because a tuple may be repeated but must not be lost. */
#pragma once

#include "stream/state.h"

/* After output_begin(), consumers wait until output_start_at() says where they start. */
void output_begin(struct stream *stream, int64_t now_ms);
void output_start_at(struct stream *stream, uint64_t start, int64_t now_ms);
void output_end(struct stream *stream, int64_t now_ms);

/* A new cursor is either placed by `from`, or added once it has found its place by key. */
void output_place_cursor(struct cursor *cursor, enum cursor_from from, int64_t now_ms);
void output_add_cursor(struct cursor *cursor);

/* Leaves a cursor in a final state; its owner still closes it. The second also tells the owner. */
void output_end_cursor(struct cursor *cursor, enum cursor_state state, const char *cause,
                       int64_t now_ms);
void output_end_and_wake(struct cursor *cursor, enum cursor_state state, const char *cause,
                         int64_t now_ms);

/* While not leading: how far the last output reached all consumers, and where the next starts. */
uint64_t output_delivered_place(const struct stream *stream);
uint64_t output_replay_start(const struct stream *stream);

/* The first tuple owed to a consumer that has left and may come back, or NO_PLACE. */
uint64_t output_departed_place(const struct output *output, int64_t now_ms);

/* The first tuple that a replay, or a consumer that is not connected, would still want. */
uint64_t output_wanted_from(const struct stream *stream, int64_t now_ms);
