/* One libuv timer for many deadlines. Private to this module. */
#pragma once

#include <stdint.h>

#include <uv.h>

/* Makes `timer` fire once by `at_ms`; if it is set to fire sooner, it stays so. */
void timer_fire_by(uv_timer_t *timer, uv_timer_cb callback, int64_t at_ms);
