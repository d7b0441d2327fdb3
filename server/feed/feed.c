#include "feed/feed.h"

#include <stdlib.h>
#include <sys/queue.h>

#include "base/check.h"
#include "base/clock.h"
#include "election/service.h"
#include "election/succession.h"
#include "feed/feed_liveness.h"
#include "feed/offload.h"
#include "feed/step_down.h"
#include "log/log.h"

#define LOG_EVERY_MS 5000 /* about a group's skipped lines */

struct feeds {
    uv_loop_t *loop;
    struct memory_budget *budget;
    struct loss_total lost;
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
    int64_t epoch; /* of its last leadership */
    bool closed;   /* by feed_close() */
    struct losses losses;
    struct step_down step_down;

    uint64_t logged_skips;
    int64_t next_skip_count_ms;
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
    feed->logged_skips++;
    feed->next_skip_reason_ms = now_ms + LOG_EVERY_MS;
}

static bool may_finish(void *user, int64_t now_ms)
{
    const struct feed *feed = user;
    return group_may_finish(feed->group, now_ms);
}

static bool accepts(void *user, int64_t now_ms, struct error *error)
{
    const struct feed *feed = user;
    if (feed->closed)
        return error_set(error, ERROR_NOT_FOUND, "this node has left the group");
    return group_status(feed->group, now_ms).candidate ||
           error_set(error, ERROR_UNAVAILABLE, "this node is shutting down");
}

static int64_t kept_up_in_ms(void *user, int64_t epoch, bool *may_lack)
{
    const struct feed *feed = user;
    if (epoch == feed->epoch)
        return TIME_NEVER;
    bool followed = false;
    int64_t at_ms = group_progress_after_ms(feed->group, epoch, &followed);
    *may_lack = followed && at_ms < feed->losses.opened_ms;
    return at_ms;
}

static void offload(void *user, void (*work)(void *job), void (*done)(void *job), void *job)
{
    const struct feed *feed = user;
    offload_run(feed->timer.loop, work, done, job);
}

static const struct stream_callbacks stream_callbacks = {
    .leads = leads,
    .guards = guards,
    .kept_up_ms = kept_up_ms,
    .input = on_input,
    .skipped = on_skipped,
    .tick_at = tick_at,
    .may_finish = may_finish,
    .accepts = accepts,
    .kept_up_in_ms = kept_up_in_ms,
    .offload = offload,
};

/* Logs how many lines have been skipped since the last time, or returns when it may. */
static int64_t log_skips(struct feed *feed, int64_t now_ms)
{
    uint64_t skipped = stream_stats(feed->stream).skipped;
    if (skipped == feed->logged_skips)
        return TIME_NEVER;
    if (now_ms < feed->next_skip_count_ms)
        return feed->next_skip_count_ms;
    log_warn("more bad tuples skipped", LOG_TEXT("group", group_name(feed->group)),
             LOG_NUMBER("tuples", skipped - feed->logged_skips));
    feed->logged_skips = skipped;
    feed->next_skip_count_ms = now_ms + LOG_EVERY_MS;
    return TIME_NEVER;
}

static void continue_step_down(struct feed *feed, int64_t now_ms)
{
    if (feed->step_down.phase == STEP_DOWN_NONE)
        return;
    bool leaving = !accepts(feed, now_ms, NULL);
    tick_at(feed, step_down_continue(&feed->step_down, &feed->losses, leaving, now_ms));
    if (feed->step_down.phase == STEP_DOWN_NONE)
        service_closed(feed->service);
}

static void on_timer(uv_timer_t *timer)
{
    struct feed *feed = timer->data;
    int64_t now_ms = clock_now_ms();
    feed->timer_at_ms = TIME_NEVER;
    tick_at(feed, stream_tick(feed->stream, now_ms));
    continue_step_down(feed, now_ms);
    tick_at(feed, losses_tick(&feed->losses, now_ms));
    tick_at(feed, log_skips(feed, now_ms));
}

static void on_start(void *user, int64_t epoch)
{
    struct feed *feed = user;
    stream_lead(feed->stream, losses_on_lead(&feed->losses, feed->epoch), clock_now_ms());
    feed->epoch = epoch;
}

static void on_stop(void *user)
{
    struct feed *feed = user;
    int64_t now_ms = clock_now_ms();
    step_down_begin(&feed->step_down, feed->stream, now_ms);
    continue_step_down(feed, now_ms);
    tick_at(feed, losses_tick(&feed->losses, now_ms));
}

static void on_timer_closed(uv_handle_t *timer)
{
    free(timer->data);
}

static void feed_free(struct feed *feed)
{
    log_skips(feed, TIME_NEVER - LOG_EVERY_MS);
    stream_free(feed->stream);
    LIST_REMOVE(&feed->source, link);
    LIST_REMOVE(feed, link);
    uv_close((uv_handle_t *)&feed->timer, on_timer_closed);
}

static void on_removed(void *user)
{
    struct feed *feed = user;
    losses_on_end(&feed->losses);
    feed_free(feed);
}

static const struct service_ops service_ops = {
    .kind = "stream",
    .passive = true,
    .start = on_start,
    .stop = on_stop,
    .removed = on_removed,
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

bool feeds_conclude(struct feeds *feeds, struct error *error)
{
    struct feed *feed = NULL;
    LIST_FOREACH (feed, &feeds->all, link)
        losses_on_end(&feed->losses);
    return losses_check(&feeds->lost, error);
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
    feed->losses = (struct losses){
        .group = group, .stream = feed->stream, .total = &feeds->lost, .opened_ms = clock_now_ms()};
    uv_timer_init(feeds->loop, &feed->timer);
    feed->timer.data = feed;
    LIST_INSERT_HEAD(&feeds->all, feed, link);
    feed->source.stream = feed->stream;
    LIST_INSERT_HEAD(&feed_liveness_of(group)->progress.sources, &feed->source, link);
    return feed;
}

void feed_set_stop_timeout(struct feed *feed, int64_t timeout_ms)
{
    feed->step_down.timeout_ms = timeout_ms;
}

void feed_close(struct feed *feed)
{
    feed->closed = true;
    service_remove(feed->service);
}

struct stream *feed_stream(const struct feed *feed)
{
    return feed->stream;
}
