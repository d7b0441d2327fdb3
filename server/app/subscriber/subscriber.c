#include "app/subscriber/subscriber.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "app/subscriber/attempt.h"
#include "app/subscriber/long_lines.h"
#include "app/subscriber/source.h"
#include "base/check.h"
#include "base/clock.h"
#include "log/log.h"

/* Long enough for a leader to tell of a gap, and short of any proxy's wait for a reply. */
#define SEEK_MS 2000

static void step(struct subscriber *subscriber, int64_t now_ms)
{
    if (subscriber->call || subscriber->call_has_ended) {
        remote_source_step(subscriber, now_ms);
    } else if (!subscriber->local && now_ms < subscriber->retry_ms) {
        attempt_wake_after(subscriber, subscriber->retry_ms - now_ms);
    } else {
        bool is_here = subscriber->local || local_source_open(subscriber, now_ms);
        if (!is_here || (subscriber->local && !local_source_step(subscriber, now_ms)))
            remote_source_open(subscriber, now_ms);
    }
    if (subscriber->state == CURSOR_SEEKING && subscriber->follows &&
        now_ms >= subscriber->seeks_until_ms) {
        subscriber->state = CURSOR_IDLE;
        follower_miss_nothing_from_now(subscriber->follower);
    }
}

/* Lines count as delivered from here on: the client gets them, or is gone. */
static void make_lines_ready(struct subscriber *subscriber, int64_t now_ms)
{
    const struct line_buffer *lines = &subscriber->lines;
    if (subscriber->call && !subscriber->call_is_paused)
        subscriber->seen_ms = now_ms;
    struct error error;
    if (follower_on_delivered(subscriber->follower, lines->bytes, lines->whole_size,
                              subscriber->seen_ms, &error)) {
        subscriber->ready = lines->whole_size;
        return;
    }
    log_warn("stream broken off", LOG_TEXT("group", subscriber->group),
             LOG_TEXT("reason", error.text));
    attempt_end_subscriber(subscriber, CURSOR_CUT_OFF, &error);
}

static void refill(struct subscriber *subscriber, int64_t now_ms)
{
    if (subscriber->ready > 0) {
        line_buffer_drop_whole(&subscriber->lines);
        subscriber->ready = subscriber->taken = 0;
        long_line_release(subscriber);
    }
    if (subscriber->state < CURSOR_ENDED && subscriber->lines.whole_size == 0)
        step(subscriber, now_ms);
    if (subscriber->state < CURSOR_ENDED && subscriber->lines.whole_size > 0)
        make_lines_ready(subscriber, now_ms);
}

/* All that is ready. Unless the client `has_sent` what it took, no more is fetched: a cursor on
 * this node would count the last batch as given. */
static enum cursor_state find_lines(struct subscriber *subscriber, bool has_sent, int64_t now_ms,
                                    struct cursor_run *run)
{
    subscriber->peeked_ms = now_ms;
    if (has_sent && subscriber->taken == subscriber->ready)
        refill(subscriber, now_ms);
    if (subscriber->taken == subscriber->ready) {
        *run = (struct cursor_run){0};
        return subscriber->state;
    }
    *run = (struct cursor_run){subscriber->lines.bytes + subscriber->taken,
                               subscriber->ready - subscriber->taken};
    return CURSOR_DATA;
}

static enum cursor_state peek(struct consumer *consumer, size_t max_bytes, int64_t now_ms,
                              struct cursor_run *run)
{
    enum cursor_state state = find_lines((struct subscriber *)consumer, true, now_ms, run);
    if (run->size > max_bytes) {
        const char *newline = memrchr(run->bytes, '\n', max_bytes);
        run->size = newline ? (size_t)(newline - run->bytes) + 1 : max_bytes;
    }
    return state;
}

static enum cursor_state peek_tuple(struct consumer *consumer, int64_t now_ms,
                                    struct cursor_run *run, struct key *key)
{
    struct subscriber *subscriber = (struct subscriber *)consumer;
    enum cursor_state state = find_lines(subscriber, false, now_ms, run);
    key->type = KEY_NONE;
    if (state != CURSOR_DATA)
        return state;
    const char *newline = rawmemchr(run->bytes, '\n');
    run->size = (size_t)(newline - run->bytes) + 1;
    bool starts_line = subscriber->taken == 0 || run->bytes[-1] == '\n';
    if (starts_line && !follower_key_of(subscriber->follower, run->bytes, newline, key))
        key->type = KEY_NONE;
    return state;
}

static void advance(struct consumer *consumer, size_t size, int64_t now_ms)
{
    (void)now_ms;
    ((struct subscriber *)consumer)->taken += size;
}

static const struct subscriber *subscriber_of(const struct consumer *consumer)
{
    return (const struct subscriber *)consumer;
}

static int64_t epoch(const struct consumer *consumer)
{
    const struct subscriber *subscriber = subscriber_of(consumer);
    return subscriber->streaming ? subscriber->reply.epoch : 0;
}

static int64_t position(const struct consumer *consumer)
{
    const struct subscriber *subscriber = subscriber_of(consumer);
    return subscriber->streaming ? subscriber->reply.position : -1;
}

static const struct stream_options *options(const struct consumer *consumer)
{
    const struct subscriber *subscriber = subscriber_of(consumer);
    return subscriber->streaming ? &follower_leader(subscriber->follower)->options : NULL;
}

static bool is_cut_off(const struct consumer *consumer)
{
    return subscriber_of(consumer)->state == CURSOR_CUT_OFF;
}

static void explain(const struct consumer *consumer, struct error *error)
{
    *error = subscriber_of(consumer)->why;
}

static void held_keys(const struct consumer *consumer, struct key *oldest, struct key *newest)
{
    *oldest = subscriber_of(consumer)->oldest_key;
    *newest = subscriber_of(consumer)->newest_key;
}

static void on_closed(uv_handle_t *timer)
{
    free(timer->data);
}

static void close_subscriber(struct consumer *consumer, int64_t now_ms)
{
    struct subscriber *subscriber = (struct subscriber *)consumer;
    (void)now_ms;
    attempt_close_source(subscriber);
    leader_link_leave(&subscriber->member);
    follower_free(subscriber->follower);
    free(subscriber->lines.bytes);
    subscriber->subscribers->open--;
    uv_close((uv_handle_t *)&subscriber->timer, on_closed);
}

static const struct consumer_kind kind = {
    .close = close_subscriber,
    .peek = peek,
    .peek_tuple = peek_tuple,
    .advance = advance,
    .epoch = epoch,
    .position = position,
    .options = options,
    .is_cut_off = is_cut_off,
    .explain = explain,
    .held_keys = held_keys,
};

static void try_again(void *user)
{
    struct subscriber *subscriber = user;
    subscriber->retry_ms = TIME_LONG_AGO;
    subscriber->client.wake(subscriber->client.user);
}

struct consumer *subscriber_open(struct app *app, const char *group,
                                 const struct cursor_request *request, bool follows,
                                 struct error *error)
{
    struct follow_options following = {
        .from = request->from == CURSOR_FROM_NOW      ? FOLLOW_FROM_NOW
                : request->from == CURSOR_FROM_OLDEST ? FOLLOW_FROM_OLDEST
                                                      : FOLLOW_FROM_WINDOW,
        .lossy = request->lossy,
        .skip_gaps = request->lossy,
        .quiet = true,
    };
    if (!resume_point_from_request(&following.start, request, error))
        return NULL;
    struct subscriber *subscriber = check_alloc(malloc(sizeof *subscriber));
    *subscriber = (struct subscriber){.base.kind = &kind,
                                      .app = app,
                                      .subscribers = &app->subscribers,
                                      .client = *request,
                                      .follows = follows,
                                      .member = {.try_again = try_again, .user = subscriber},
                                      .timer.data = subscriber,
                                      .state = CURSOR_SEEKING,
                                      .seeks_until_ms = clock_now_ms() + SEEK_MS,
                                      .retry_ms = TIME_LONG_AGO,
                                      .journal_asked_ms = TIME_LONG_AGO};
    snprintf(subscriber->group, sizeof subscriber->group, "%s", group);
    following.group = subscriber->group;
    subscriber->follower = follower_new(&following);
    CHECK(uv_timer_init(runtime_loop(app->runtime), &subscriber->timer) == 0);
    leader_link_join(&app->subscribers.links, group, &subscriber->member);
    app->subscribers.open++;
    return &subscriber->base;
}
