#include "election/lease.h"

#include "base/clock.h"

#define PAUSE_MAX_MS 250

int64_t lease_beat_at_ms(int64_t renewed_ms, int64_t lease_ms)
{
    return renewed_ms + lease_ms / 5;
}

int64_t lease_stop_at_ms(int64_t renewed_ms, int64_t lease_ms)
{
    return renewed_ms + lease_ms * 7 / 10;
}

int64_t lease_kill_at_ms(int64_t renewed_ms, int64_t lease_ms)
{
    return renewed_ms + lease_ms * 9 / 10;
}

int64_t lease_expire_at_ms(int64_t seen_ms, int64_t lease_ms)
{
    return seen_ms + lease_ms;
}

int64_t lease_call_timeout_ms(int64_t lease_ms)
{
    return lease_ms * 3 / 10;
}

int64_t lease_pause_ms(int64_t lease_ms)
{
    return time_min(lease_ms / 20, PAUSE_MAX_MS);
}

int64_t lease_overdue_at_ms(int64_t beat_ms, int64_t lease_ms)
{
    return beat_ms + lease_ms * 3 / 10;
}
