#include "supervise/timer.h"

#include "base/check.h"
#include "base/clock.h"

void timer_fire_by(uv_timer_t *timer, uv_timer_cb callback, int64_t at_ms)
{
    uv_update_time(timer->loop);
    uint64_t wait_ms = (uint64_t)clock_timeout_ms(at_ms, clock_now_ms());
    if (!uv_is_active((uv_handle_t *)timer) || wait_ms < uv_timer_get_due_in(timer))
        CHECK(uv_timer_start(timer, callback, wait_ms, 0) == 0);
}
