#include "feed/replay_progress.h"

#include "base/clock.h"

int64_t replay_progress_ms(const struct replay_progress *progress, int64_t complete_ms,
                           int64_t now_ms)
{
    int64_t at_ms = time_min(now_ms, time_max(complete_ms, progress->inherited_ms));
    const struct replay_source *source = NULL;
    LIST_FOREACH (source, &progress->sources, link)
        at_ms = time_min(at_ms, now_ms - stream_behind_ms(source->stream, now_ms));
    return at_ms;
}
