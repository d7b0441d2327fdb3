/* The tuples that have been accepted and have not reached a consumer that is owed them. */
#pragma once

#include "stream/types.h"

/* On a leader, before stream_step_down(): the output goes on, for as long as the `may_finish`
 * callback allows, but only with the tuples that are here now. */
void backlog_begin_finishing(struct stream *stream, int64_t now_ms);

/* Whether every consumer that is connected has been given those. Announced through tick_at(). */
bool backlog_is_finished(const struct stream *stream);

/* When a consumer of the output last took something, or TIME_LONG_AGO. */
int64_t backlog_taken_ms(const struct stream *stream);

/* From backlog_begin_finishing() to the next stream_lead(): whether any consumer was reading, and
 * how many tuples one is still owed that a node may lack which has been fed since `fed_ms`. With
 * TIME_NEVER, that is all of them. */
bool backlog_had_reader(const struct stream *stream);
uint64_t backlog_lacked_by(const struct stream *stream, int64_t fed_ms);

/* Whether a consumer waits on the `out` port, where it cannot be told of a gap. */
bool backlog_has_out_port(const struct stream *stream);

/* While not leading: how many tuples no leader is known to have put out. */
uint64_t backlog_of_standby(const struct stream *stream);

/* The most tuples that a consumer of a WHEN port is still owed. */
uint64_t backlog_of_when_ports(const struct stream *stream);

/* Adds to `lost` in stream_stats(). */
void backlog_count_lost(struct stream *stream, uint64_t tuples);
