/* The lease clock: the moments that follow from a beat, for its sender and for those who watch.
 *
 * Why the two never meet: the owner counts from when it SENT a beat, and a challenger from when it
 * RECEIVED a reply that showed that beat, which is later. The owner's work is dead after 90% of the
 * lease on its own clock, and the challenger waits 100% on its own, so their rates may differ by
 * 5% with room to spare. The challenger's call then names the beat, and fails if there has been
 * another. No wall clock takes part. */
#pragma once

#include <stdint.h>

/* For the owner; `renewed_ms` is when it sent the last beat that succeeded. */
int64_t lease_beat_at_ms(int64_t renewed_ms, int64_t lease_ms);
int64_t lease_stop_at_ms(int64_t renewed_ms, int64_t lease_ms);
int64_t lease_kill_at_ms(int64_t renewed_ms, int64_t lease_ms);

/* For a challenger; `seen_ms` is when it first saw the present value of the beat counter. */
int64_t lease_expire_at_ms(int64_t seen_ms, int64_t lease_ms);

/* How long a call may take: a beat that is lost must leave time to reconnect and send another. */
int64_t lease_call_timeout_ms(int64_t lease_ms);

/* The pause before trying something again. */
int64_t lease_pause_ms(int64_t lease_ms);

/* When the next beat has been unanswered for a tenth of a lease, if it was sent in time. */
int64_t lease_overdue_at_ms(int64_t beat_ms, int64_t lease_ms);
