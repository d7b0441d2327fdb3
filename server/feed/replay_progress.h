/* Up to when a leader's output is complete. A successor's replay begins a period before that. */
#pragma once

#include <sys/queue.h>

#include "stream/stream.h"

struct replay_source {
    const struct stream *stream;
    LIST_ENTRY(replay_source) link;
};

struct replay_progress {
    LIST_HEAD(, replay_source) sources; /* two while a stream that was left is still closing */
    int64_t inherited_ms;               /* the progress with which this leadership began */
};

/* A starved leader cannot know what it is missing, so it vouches for nothing after its last input,
 * `complete_ms`. For any other that is TIME_NEVER. */
int64_t replay_progress_ms(const struct replay_progress *progress, int64_t complete_ms,
                           int64_t now_ms);
