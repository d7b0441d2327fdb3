/* Time. Every `_ms` moment in the code is on clock_now_ms() unless its name says `wall`. */
#pragma once

#include <stdint.h>

/* Far enough out that adding a duration to either cannot overflow. */
#define TIME_NEVER (INT64_MAX / 4)
#define TIME_LONG_AGO (-TIME_NEVER)

#define TIME_TEXT_SIZE sizeof "2026-12-25T16:20:30.123Z"

/* CLOCK_BOOTTIME: it never steps, and it runs on while the machine is suspended. */
int64_t clock_now_ms(void);

/* Unix time. For labels only; no decision may depend on it. */
int64_t clock_wall_ms(void);

/* Writes a Unix time as RFC 3339, in UTC. */
void clock_format(int64_t wall_ms, char text[static TIME_TEXT_SIZE]);

/* The wait from `now_ms` until `at_ms`, as poll() takes it: never negative, at most INT_MAX. */
int clock_timeout_ms(int64_t at_ms, int64_t now_ms);

static inline int64_t time_min(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t time_max(int64_t a, int64_t b)
{
    return a > b ? a : b;
}
