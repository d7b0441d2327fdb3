#include "feed/step_down.h"

#include "base/clock.h"
#include "election/succession.h"
#include "stream/backlog.h"

/* How long to wait for consumers that take nothing, where no tuple depends on them. */
#define PATIENCE_MS 1000
/* No event tells that a successor is known, or that the kernel's queue is empty. */
#define FINISH_LOOK_EVERY_MS 100
#define FLUSH_LOOK_EVERY_MS 5

void step_down_begin(struct step_down *step_down, struct stream *stream, int64_t now_ms)
{
    step_down->phase = STEP_DOWN_FINISHING;
    step_down->began_ms = now_ms;
    backlog_begin_finishing(stream, now_ms);
}

static int64_t patience_ends_ms(const struct step_down *step_down, const struct stream *stream)
{
    return time_max(step_down->began_ms, backlog_taken_ms(stream)) + PATIENCE_MS;
}

static int64_t finish_by_ms(const struct step_down *step_down, const struct losses *losses)
{
    int64_t by_ms = step_down->began_ms + step_down->timeout_ms;
    if (losses_are_covered(losses))
        by_ms = time_min(by_ms, patience_ends_ms(step_down, losses->stream));
    return time_min(by_ms, group_stop_at_ms(losses->group));
}

/* After a resignation it takes a call to learn who is next, and so whether anything is lost. */
static bool awaits_election(const struct losses *losses, int64_t now_ms)
{
    int64_t fed_ms = 0;
    return group_may_finish(losses->group, now_ms) && !group_successor(losses->group, &fed_ms) &&
           !losses_are_covered(losses);
}

int64_t step_down_continue(struct step_down *step_down, struct losses *losses, bool leaving,
                           int64_t now_ms)
{
    struct stream *stream = losses->stream;
    if (step_down->phase == STEP_DOWN_FINISHING) {
        int64_t by_ms = finish_by_ms(step_down, losses);
        if (now_ms < by_ms && group_may_finish(losses->group, now_ms) &&
            !backlog_is_finished(stream))
            return time_min(by_ms, now_ms + FINISH_LOOK_EVERY_MS);
        step_down->phase = STEP_DOWN_FLUSHING;
        step_down->flushed_by_ms = patience_ends_ms(step_down, stream);
        stream_step_down(stream, now_ms);
    }
    int64_t by_ms = time_min(step_down->flushed_by_ms, group_kill_at_ms(losses->group));
    if (now_ms < by_ms && (!stream_is_flushed(stream) || awaits_election(losses, now_ms)))
        return time_min(by_ms, now_ms + FLUSH_LOOK_EVERY_MS);

    char mark[LIMIT_MARK_BYTES + 1];
    if (stream_mark(stream, losses_on_step_down(losses, leaving), mark))
        group_leave_mark(losses->group, mark);
    step_down->phase = STEP_DOWN_NONE;
    return TIME_NEVER;
}
