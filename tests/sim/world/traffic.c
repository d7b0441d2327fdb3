/* The feed and its consumers. Tuple N has the key N, and is made at N times `tuple_every_ms`. */
#include <stdlib.h>
#include <string.h>

#include "base/check.h"
#include "world/world.h"

#define LINE_START "{\"n\":"

/* The padding is white space. */
static size_t make_line(const struct world *world, int64_t key, char line[static LINE_SIZE])
{
    char digits[20];
    size_t count = 0;
    for (; key > 0; key /= 10)
        digits[count++] = (char)('0' + key % 10);
    char *end = stpcpy(line, LINE_START);
    while (count > 0)
        *end++ = digits[--count];
    memset(end, ' ', (size_t)world->plan.padding);
    return (size_t)(stpcpy(end + world->plan.padding, "}\n") - line);
}

static void set_flag(void *flag)
{
    *(bool *)flag = true;
}

static void open_consumer(struct host *host, struct consumer *consumer,
                          struct cursor_request request)
{
    struct error error;
    request.wake = set_flag;
    request.user = &consumer->awake;
    consumer->cursor =
        check_alloc(cursor_open(feed_stream(host->feed), &request, host_local_ms(host), &error));
    consumer->awake = true;
    consumer->size = 0;
}

static void close_consumer(struct host *host, struct consumer *consumer)
{
    cursor_close(consumer->cursor, host_local_ms(host));
    consumer->cursor = NULL;
}

void traffic_open(struct host *host)
{
    const struct world *world = host->world;
    const struct plan *plan = &world->plan;
    struct group *group = host->works[0].group;
    struct group_options options = {.priority = host->priority,
                                    .period_ms = plan->stream.period_ms,
                                    .feed_timeout_ms = plan->feed_timeout_ms,
                                    .rebalance_after_ms = plan->rebalance_after_ms};
    struct error error;
    host->feeds = feeds_new(NULL, 1 << 24);
    host->feed = check_alloc(feed_new(host->feeds, group, &plan->stream, &error));
    feed_set_stop_timeout(host->feed, plan->close_ms);
    CHECK(group_configure(group, &options, &error));
    group_join(group);
    host->producer = producer_open(feed_stream(host->feed), set_flag, &host->producer_woken);
    host->held = false;
    host->next_key = time_max(world->now_ms - host->feed_lag_ms, 0) / plan->tuple_every_ms + 1;
    host->first_key = host->next_key;
    if (plan->has_sinks)
        open_consumer(host, &host->sink, (struct cursor_request){.port = CURSOR_OUT});
}

void traffic_excuse_tail(struct world *world)
{
    world->tail.backlog_key = time_max(world->tail.backlog_key, world->tail.fed_key);
}

void traffic_drop_tail(struct world *world)
{
    struct host *host = world->tail.host;
    if (!world->tail.ended_in_order || host->link.connection == 0)
        traffic_excuse_tail(world);
    platform_enter(host);
    close_consumer(host, &world->tail.consumer);
    world->tail.host = NULL;
    host_wake(host, world->now_ms);
}

void traffic_close(struct host *host)
{
    if (!host->feeds)
        return;
    if (host->world->tail.host == host)
        traffic_drop_tail(host->world);
    close_consumer(host, &host->sink);
    producer_close(host->producer);
    feeds_free(host->feeds);
    host->feeds = NULL;
}

static int64_t input_ms(const struct host *host)
{
    if (host->shutting_down || host->works[0].rejoin_ms != TIME_NEVER ||
        (host->held && !host->producer_woken))
        return TIME_NEVER;
    return time_max(host->next_key * host->world->plan.tuple_every_ms + host->feed_lag_ms,
                    host->feed_stalled_until_ms);
}

static void produce(struct host *host)
{
    struct world *world = host->world;
    while (world->now_ms >= input_ms(host)) {
        char line[LINE_SIZE];
        size_t size = make_line(world, host->next_key, line);
        size_t taken = 0;
        struct error error;
        host->producer_woken = false;
        enum producer_result result =
            producer_write(host->producer, line, size, &taken, host_local_ms(host), &error);
        CHECK(result != PRODUCER_FAILED && taken == (result == PRODUCER_OK ? size : 0));
        host->held = result == PRODUCER_FULL;
        TRACE(world, host, "%s tuple %" PRId64, host->held ? "has no room for" : "is fed",
              host->next_key);
        if (host->next_key == host->first_key)
            host->first_fed_ms = world->now_ms;
        host->next_key += !host->held;
    }
}

static void take_line(struct host *host, struct consumer *consumer)
{
    struct world *world = host->world;
    char expected[LINE_SIZE];
    int64_t key = strtoll(consumer->line + strlen(LINE_START), NULL, 10);
    if (make_line(world, key, expected) != consumer->size ||
        memcmp(expected, consumer->line, consumer->size) != 0)
        world_fail(world, "streams: %c put out a line that it was never fed", host->label);
    consumer->size = 0;
    bool is_sink = consumer == &host->sink;
    TRACE(world, host, "puts tuple %" PRId64 " out to %s", key, is_sink ? "its sink" : "the tail");
    if (is_sink)
        promises_on_sunk(host, key);
    else
        promises_on_tailed(host, key);
}

static void take_bytes(struct host *host, struct consumer *consumer, struct cursor_run run)
{
    for (const char *at = run.bytes, *end = at + run.size; at < end;) {
        const char *newline = memchr(at, '\n', (size_t)(end - at));
        size_t size = (size_t)((newline ? newline + 1 : end) - at);
        CHECK(consumer->size + size < LINE_SIZE);
        memcpy(consumer->line + consumer->size, at, size);
        consumer->size += size;
        at += size;
        if (newline)
            take_line(host, consumer);
    }
}

static int64_t read_ms(const struct consumer *consumer)
{
    return consumer->cursor && consumer->awake ? consumer->stalled_until_ms : TIME_NEVER;
}

/* Now and then a write is short, and the rest must wait a moment. */
static enum cursor_state consume(struct host *host, struct consumer *consumer)
{
    struct world *world = host->world;
    enum cursor_state state = CURSOR_IDLE;
    while (world->now_ms >= read_ms(consumer)) {
        struct cursor_run run;
        state = cursor_peek(consumer->cursor, 4096, host_local_ms(host), &run);
        consumer->awake = state == CURSOR_DATA;
        if (state != CURSOR_DATA)
            break;
        if (world->now_ms < consumer->slow_until_ms) {
            run.size = (size_t)((const char *)memchr(run.bytes, '\n', run.size) - run.bytes) + 1;
            consumer->stalled_until_ms = world->now_ms + 2 * world->plan.tuple_every_ms;
        } else if (world_chance(world, 10)) {
            run.size = 1 + random_below(&world->random, run.size);
            consumer->stalled_until_ms =
                world->now_ms + world_draw(world, 0, world->plan.lease_ms / 20);
        }
        promises_on_output(host);
        take_bytes(host, consumer, run);
        cursor_advance(consumer->cursor, run.size, host_local_ms(host));
    }
    return state;
}

static void connect_tail(struct host *host)
{
    struct world *world = host->world;
    struct tail *tail = &world->tail;
    if (tail->host)
        traffic_drop_tail(world);
    platform_enter(host);
    char after[24];
    struct cursor_request request = {.port = CURSOR_TUPLES, .from = CURSOR_FROM_OLDEST};
    if (tail->key > 0 && !tail->after_gap && world->plan.tail_has_key) {
        request.after = after;
        request.after_size = (size_t)snprintf(after, sizeof after, "%" PRId64, tail->key);
    } else if (tail->key > 0 && !tail->after_gap) {
        request.epoch = tail->epoch;
        request.position = tail->position;
    }
    TRACE(world, host, "the tail connects, having got tuple %" PRId64, tail->key);
    open_consumer(host, &tail->consumer, request);
    tail->host = host;
    tail->ended_in_order = false;
    tail->epoch = world->records[0].epoch;
    tail->position = cursor_position(tail->consumer.cursor);
    tail->fed_key = host->next_key - 1;
}

static void serve_tail(struct host *host)
{
    struct world *world = host->world;
    struct tail *tail = &world->tail;
    /* It gives up on a node as soon as another one leads, unless it is busy with its own reader. */
    if (tail->host != host && host_leads(host, 0) &&
        world->now_ms >= tail->consumer.stalled_until_ms)
        connect_tail(host);
    enum cursor_state state = tail->host == host ? consume(host, &tail->consumer) : CURSOR_IDLE;
    if (state == CURSOR_GAP || state == CURSOR_AHEAD)
        promises_on_refusal(host, state);
    if (state >= CURSOR_ENDED)
        traffic_drop_tail(world);
}

void traffic_step(struct host *host)
{
    produce(host);
    if (consume(host, &host->sink) >= CURSOR_ENDED) {
        TRACE(host->world, host, "its sink is cut off, so it resigns");
        close_consumer(host, &host->sink);
        host_shut_down(host);
    }
    if (host->world->plan.has_tail)
        serve_tail(host);
}

int64_t traffic_wake_ms(const struct host *host)
{
    const struct tail *tail = &host->world->tail;
    int64_t at_ms = time_min(input_ms(host), read_ms(&host->sink));
    return tail->host == host ? time_min(at_ms, read_ms(&tail->consumer)) : at_ms;
}
