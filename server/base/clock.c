#include "base/clock.h"

#include <limits.h>
#include <stdio.h>
#include <time.h>

#include "base/check.h"

static int64_t read_ms(clockid_t clock)
{
    struct timespec now;
    CHECK(clock_gettime(clock, &now) == 0);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

int64_t clock_now_ms(void)
{
    return read_ms(CLOCK_BOOTTIME);
}

int64_t clock_wall_ms(void)
{
    return read_ms(CLOCK_REALTIME);
}

void clock_format(int64_t wall_ms, char text[static TIME_TEXT_SIZE])
{
    time_t seconds = (time_t)(wall_ms / 1000);
    struct tm utc;
    size_t used = strftime(text, TIME_TEXT_SIZE, "%Y-%m-%dT%H:%M:%S", gmtime_r(&seconds, &utc));
    (void)snprintf(text + used, TIME_TEXT_SIZE - used, ".%03dZ", (int)(wall_ms % 1000));
}

int clock_timeout_ms(int64_t at_ms, int64_t now_ms)
{
    return (int)time_min(time_max(at_ms - now_ms, 0), INT_MAX);
}
