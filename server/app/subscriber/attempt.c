#include "app/subscriber/attempt.h"

#include "app/consumer.h"
#include "app/subscriber/long_lines.h"
#include "base/check.h"
#include "base/clock.h"

#define LONG_LINE_POLL_MS 50

static void on_timer(uv_timer_t *timer)
{
    const struct subscriber *subscriber = timer->data;
    subscriber->client.wake(subscriber->client.user);
}

void attempt_wake_after(struct subscriber *subscriber, int64_t after_ms)
{
    if (subscriber->state == CURSOR_SEEKING && subscriber->follows)
        after_ms = time_min(after_ms, subscriber->seeks_until_ms - clock_now_ms());
    CHECK(uv_timer_start(&subscriber->timer, on_timer, (uint64_t)time_max(after_ms, 1), 0) == 0);
}

bool attempt_begin_stream(struct subscriber *subscriber, int64_t now_ms, struct error *error)
{
    if (!follower_on_stream(subscriber->follower, &subscriber->reply, error))
        return false;
    subscriber->streaming = true;
    subscriber->seen_ms = now_ms;
    if (subscriber->state == CURSOR_SEEKING)
        subscriber->state = CURSOR_IDLE;
    leader_link_note_success(subscriber->member.link);
    return true;
}

bool attempt_make_room(struct subscriber *subscriber, int64_t now_ms)
{
    if (subscriber->lines.size < SUBSCRIBER_BATCH_BYTES || long_line_reserve(subscriber, now_ms))
        return true;
    attempt_wake_after(subscriber, LONG_LINE_POLL_MS);
    return false;
}

void attempt_close_source(struct subscriber *subscriber)
{
    consumer_close(subscriber->local, clock_now_ms());
    subscriber->local = NULL;
    leader_link_remove_call(subscriber->member.link, subscriber->call);
    http_call_cancel(subscriber->call);
    subscriber->call = NULL;
    subscriber->call_is_paused = subscriber->call_has_ended = subscriber->streaming = false;
    subscriber->lines.size = subscriber->lines.whole_size = 0;
    long_line_release(subscriber);
}

void attempt_end_subscriber(struct subscriber *subscriber, enum cursor_state state,
                            const struct error *why)
{
    subscriber->why = *why;
    subscriber->state = state;
    attempt_close_source(subscriber);
}

void attempt_retry(struct subscriber *subscriber, const struct error *why, int64_t now_ms)
{
    if (!subscriber->follows) {
        attempt_end_subscriber(subscriber, CURSOR_ENDED, why);
        subscriber->why.kind = ERROR_UNAVAILABLE;
        return;
    }
    attempt_close_source(subscriber);
    int pause_ms = follower_pause_ms(subscriber->follower);
    subscriber->retry_ms = now_ms + pause_ms;
    attempt_wake_after(subscriber, pause_ms);
}

void attempt_on_gap(struct subscriber *subscriber, enum cursor_state state, const struct error *why,
                    int64_t now_ms)
{
    struct error verdict = *why;
    if (!subscriber->follows)
        attempt_end_subscriber(subscriber, state, why);
    else if (follower_on_gap(subscriber->follower, state == CURSOR_AHEAD, &subscriber->oldest_key,
                             &verdict))
        attempt_retry(subscriber, why, now_ms);
    else
        attempt_end_subscriber(subscriber, CURSOR_GAP, why);
}
