#include "feed/feed.h"

#include <stdlib.h>
#include <sys/queue.h>

#include "base/check.h"
#include "base/clock.h"
#include "election/service.h"
#include "feed/feed_liveness.h"
#include "log/log.h"

/* How long a step-down waits for output that has been taken to reach its consumers. */
#define FLUSH_MS 1000
#define FLUSH_LOOK_EVERY_MS 5
/* The least time between two log lines about a group's losses, and about its skipped lines. */
#define LOG_EVERY_MS 5000

struct feeds {
    uv_loop_t *loop;
    struct memory_budget *budget;
    LIST_HEAD(, feed) all;
};

struct feed {
    LIST_ENTRY(feed) link;
    struct group *group;
    struct service *service;
    struct stream *stream;
    struct replay_source source;
    uv_timer_t timer;
    int64_t timer_at_ms;
    bool closing;
    int64_t close_by_ms;

    /* What the log has been told. */
    uint64_t dropped;
    uint64_t skipped;
    uint64_t consumers_cut_off;
    int64_t next_log_ms;
    int64_t next_skip_reason_ms;
};

static void on_timer(uv_timer_t *timer);

static void tick_at(void *user, int64_t at_ms)
{
    struct feed *feed = user;
    if (at_ms >= feed->timer_at_ms)
        return;
    feed->timer_at_ms = at_ms;
    uv_timer_start(&feed->timer, on_timer, (uint64_t)clock_timeout_ms(at_ms, clock_now_ms()), 0);
}

static bool leads(void *user, int64_t now_ms)
{
    const struct feed *feed = user;
    return group_leads(feed->group, now_ms);
}

static bool guards(void *user, int64_t now_ms)
{
    const struct feed *feed = user;
    return now_ms < group_kill_at_ms(feed->group);
}

static int64_t kept_up_ms(void *user)
{
    const struct feed *feed = user;
    return group_progress_ms(feed->group);
}

static void on_input(void *user, int64_t now_ms)
{
    const struct feed *feed = user;
    feed_liveness_note_input(feed_liveness_of(feed->group), now_ms);
}

static void on_skipped(void *user, const struct error *why)
{
    struct feed *feed = user;
    int64_t now_ms = clock_now_ms();
    if (now_ms < feed->next_skip_reason_ms) {
        tick_at(feed, feed->next_skip_reason_ms);
        return;
    }
    log_warn("bad tuple skipped", LOG_TEXT("group", group_name(feed->group)),
             LOG_TEXT("reason", why->text));
    feed->skipped++;
    feed->next_skip_reason_ms = now_ms + LOG_EVERY_MS;
}

static const struct stream_callbacks stream_callbacks = {
    .leads = leads,
    .guards = guards,
    .kept_up_ms = kept_up_ms,
    .input = on_input,
    .skipped = on_skipped,
    .tick_at = tick_at,
};

/* Logs what has been lost since the last time, or returns when it may. */
static int64_t log_losses(struct feed *feed, int64_t now_ms)
{
    struct stream_stats stats = stream_stats(feed->stream);
    struct log_field group = LOG_TEXT("group", group_name(feed->group));
    if (stats.consumers_cut_off > feed->consumers_cut_off)
        log_warn(
            "slow consumer cut off", group,
            LOG_NUMBER("consumers", stats.consumers_cut_off - feed->consumers_cut_off),
            LOG_NUMBER("consumer_timeout_ms", stream_options(feed->stream)->consumer_timeout_ms));
    feed->consumers_cut_off = stats.consumers_cut_off;

    if (stats.dropped == feed->dropped && stats.skipped == feed->skipped)
        return TIME_NEVER;
    if (now_ms < feed->next_log_ms)
        return feed->next_log_ms;
    if (stats.dropped > feed->dropped)
        log_warn("tuples dropped that a replay or a consumer was owed", group,
                 LOG_NUMBER("tuples", stats.dropped - feed->dropped),
                 LOG_TEXT("hint", "raise buffer or memory"));
    if (stats.skipped > feed->skipped)
        log_warn("more bad tuples skipped", group,
                 LOG_NUMBER("tuples", stats.skipped - feed->skipped));
    feed->dropped = stats.dropped;
    feed->skipped = stats.skipped;
    feed->next_log_ms = now_ms + LOG_EVERY_MS;
    return TIME_NEVER;
}

/* Frees the guard once consumers have what they took, so that the mark can be exact. */
static void try_to_close(struct feed *feed, int64_t now_ms)
{
    if (!feed->closing)
        return;
    int64_t by_ms = time_min(feed->close_by_ms, group_kill_at_ms(feed->group));
    if (now_ms < by_ms && !stream_is_flushed(feed->stream)) {
        tick_at(feed, time_min(by_ms, now_ms + FLUSH_LOOK_EVERY_MS));
        return;
    }
    char mark[LIMIT_MARK_BYTES + 1];
    if (stream_mark(feed->stream, mark))
        group_leave_mark(feed->group, mark);
    feed->closing = false;
    service_closed(feed->service);
}

static void on_timer(uv_timer_t *timer)
{
    struct feed *feed = timer->data;
    int64_t now_ms = clock_now_ms();
    feed->timer_at_ms = TIME_NEVER;
    tick_at(feed, stream_tick(feed->stream, now_ms));
    tick_at(feed, log_losses(feed, now_ms));
    try_to_close(feed, now_ms);
}

static void on_start(void *user, int64_t epoch)
{
    const struct feed *feed = user;
    (void)epoch;
    stream_lead(feed->stream, group_mark(feed->group), clock_now_ms());
}

static void on_stop(void *user)
{
    struct feed *feed = user;
    int64_t now_ms = clock_now_ms();
    stream_step_down(feed->stream, now_ms);
    feed->closing = true;
    feed->close_by_ms = now_ms + FLUSH_MS;
    try_to_close(feed, now_ms);
}

static void on_timer_closed(uv_handle_t *timer)
{
    free(timer->data);
}

static void feed_free(void *user)
{
    struct feed *feed = user;
    log_losses(feed, TIME_NEVER);
    stream_free(feed->stream);
    LIST_REMOVE(&feed->source, link);
    LIST_REMOVE(feed, link);
    uv_close((uv_handle_t *)&feed->timer, on_timer_closed);
}

static const struct service_ops service_ops = {
    .kind = "stream",
    .passive = true,
    .start = on_start,
    .stop = on_stop,
    .removed = feed_free,
};

struct feeds *feeds_new(uv_loop_t *loop, int64_t memory_bytes)
{
    struct feeds *feeds = check_alloc(calloc(1, sizeof *feeds));
    uint64_t seed = 0;
    int status = uv_random(NULL, NULL, &seed, sizeof seed, 0, NULL);
    CHECK(status == 0);
    feeds->loop = loop;
    feeds->budget = memory_budget_new((size_t)memory_bytes, seed);
    return feeds;
}

void feeds_free(struct feeds *feeds)
{
    if (!feeds)
        return;
    struct feed *next = LIST_FIRST(&feeds->all);
    for (struct feed *feed = next; feed; feed = next) {
        next = LIST_NEXT(feed, link);
        feed_free(feed);
    }
    memory_budget_free(feeds->budget);
    free(feeds);
}

size_t feeds_memory_bytes(const struct feeds *feeds)
{
    return memory_budget_used_bytes(feeds->budget);
}

struct feed *feed_new(struct feeds *feeds, struct group *group,
                      const struct stream_options *options, struct error *error)
{
    struct feed *feed = check_alloc(calloc(1, sizeof *feed));
    feed->group = group;
    feed->timer_at_ms = TIME_NEVER;
    feed->stream = stream_new(feeds->budget, options, &stream_callbacks, feed, error);
    if (feed->stream)
        feed->service = service_add(group, "stream", &service_ops, feed, error);
    if (!feed->service) {
        stream_free(feed->stream);
        free(feed);
        return NULL;
    }
    uv_timer_init(feeds->loop, &feed->timer);
    feed->timer.data = feed;
    LIST_INSERT_HEAD(&feeds->all, feed, link);
    feed->source.stream = feed->stream;
    LIST_INSERT_HEAD(&feed_liveness_of(group)->progress.sources, &feed->source, link);
    return feed;
}

void feed_close(struct feed *feed)
{
    service_remove(feed->service);
}

struct stream *feed_stream(const struct feed *feed)
{
    return feed->stream;
}
