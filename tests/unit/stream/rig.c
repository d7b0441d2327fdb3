#include "rig.h"

#include <stdio.h>
#include <string.h>

#include "base/clock.h"

#define TEXT_SIZE 1000000

static bool leads(void *user, int64_t now_ms)
{
    (void)now_ms;
    return !((struct rig *)user)->lease_over;
}

static int64_t kept_up_ms(void *user)
{
    return ((struct rig *)user)->kept_up_ms;
}

static void on_input(void *user, int64_t now_ms)
{
    struct rig *rig = user;
    assert_int_equal(rig->now_ms, now_ms);
    rig->input_ms = now_ms;
}

static void on_skipped(void *user, const struct error *why)
{
    ((struct rig *)user)->error = *why;
}

static void tick_at(void *user, int64_t at_ms)
{
    struct rig *rig = user;
    rig->tick_at_ms = time_min(rig->tick_at_ms, at_ms);
}

static bool accepts(void *user, int64_t now_ms, struct error *error)
{
    (void)user, (void)now_ms, (void)error;
    return true;
}

static int64_t kept_up_in_ms(void *user, int64_t epoch, bool *may_lack)
{
    const struct rig *rig = user;
    *may_lack = epoch != PRESENT_EPOCH && rig->missed_leader;
    return epoch == PRESENT_EPOCH ? TIME_NEVER : rig->ended_kept_up_ms;
}

static void offload(void *user, void (*work)(void *job), void (*done)(void *job), void *job)
{
    struct rig *rig = user;
    assert_null(rig->offloaded.job);
    rig->offloaded.work = work;
    rig->offloaded.done = done;
    rig->offloaded.job = job;
}

void rig_run_job(struct rig *rig)
{
    void *job = rig->offloaded.job;
    assert_non_null(job);
    rig->offloaded.job = NULL;
    rig->offloaded.work(job);
    rig->offloaded.done(job);
}

static const struct stream_callbacks host = {
    .leads = leads,
    .guards = leads,
    .may_finish = leads,
    .kept_up_ms = kept_up_ms,
    .kept_up_in_ms = kept_up_in_ms,
    .input = on_input,
    .skipped = on_skipped,
    .tick_at = tick_at,
    .accepts = accepts,
    .offload = offload,
};

static void count_wake(void *counter)
{
    ++*(int *)counter;
}

struct stream_options rig_options(void)
{
    return (struct stream_options){
        .period_ms = PERIOD_MS,
        .key = "k",
        .buffer_bytes = 1000000,
        .max_tuple_bytes = 100000,
        .consumer_timeout_ms = TIMEOUT_MS,
    };
}

void rig_open(struct rig *rig, struct stream_options options, struct memory_budget *pool)
{
    *rig = (struct rig){
        .pool = pool ? pool : memory_budget_new(100000000, 1),
        .owns_pool = !pool,
        .kept_up_ms = TIME_LONG_AGO,
        .tick_at_ms = TIME_NEVER,
    };
    rig->stream = stream_new(rig->pool, &options, &host, rig, &rig->error);
    assert_non_null(rig->stream);
    rig->producer = producer_open(rig->stream, count_wake, &rig->producer_wakes);
}

void rig_close(struct rig *rig)
{
    stream_free(rig->stream);
    producer_close(rig->producer);
    if (rig->owns_pool) {
        assert_int_equal(memory_budget_used_bytes(rig->pool), 0);
        memory_budget_free(rig->pool);
    }
}

void rig_pass(struct rig *rig, int64_t ms)
{
    int64_t until_ms = rig->now_ms + ms;
    while (rig->tick_at_ms <= until_ms) {
        rig->now_ms = time_max(rig->now_ms, rig->tick_at_ms);
        rig->tick_at_ms = TIME_NEVER;
        tick_at(rig, stream_tick(rig->stream, rig->now_ms));
    }
    rig->now_ms = until_ms;
}

enum producer_result rig_write(struct rig *rig, const char *text)
{
    size_t taken = 0;
    return producer_write(rig->producer, text, strlen(text), &taken, rig->now_ms, &rig->error);
}

int rig_send(struct rig *rig, int first, int last)
{
    for (; first <= last; first++) {
        char line[32];
        snprintf(line, sizeof line, "{\"k\":%d}\n", first);
        enum producer_result result = rig_write(rig, line);
        if (result == PRODUCER_FULL)
            break;
        assert_int_equal(result, PRODUCER_OK);
    }
    return first;
}

struct cursor *rig_request(struct rig *rig, struct cursor_request request)
{
    request.wake = count_wake;
    request.user = &rig->cursor_wakes;
    return cursor_open(rig->stream, &request, rig->now_ms, &rig->error);
}

struct cursor *rig_cursor(struct rig *rig, enum cursor_port port, enum cursor_from from)
{
    return rig_request(rig, (struct cursor_request){.port = port, .from = from});
}

struct cursor *rig_after(struct rig *rig, const char *key)
{
    return rig_request(rig, (struct cursor_request){.after = key, .after_size = strlen(key)});
}

enum cursor_state rig_state(struct rig *rig, struct cursor *cursor)
{
    struct cursor_run run;
    return cursor_peek(cursor, 1, rig->now_ms, &run);
}

const char *rig_read(struct rig *rig, struct cursor *cursor)
{
    static char text[TEXT_SIZE];
    size_t size = 0;
    struct cursor_run run;
    while (cursor_peek(cursor, SIZE_MAX, rig->now_ms, &run) == CURSOR_DATA) {
        assert_true(size + run.size < sizeof text);
        memcpy(text + size, run.bytes, run.size);
        size += run.size;
        cursor_advance(cursor, run.size, rig->now_ms);
    }
    text[size] = '\0';
    return text;
}

void rig_expect(struct rig *rig, struct cursor *cursor, int first, int last)
{
    static char text[TEXT_SIZE];
    size_t size = 0;
    for (text[0] = '\0'; first <= last; first++)
        size += (size_t)snprintf(text + size, sizeof text - size, "{\"k\":%d}\n", first);
    assert_string_equal(rig_read(rig, cursor), text);
}

size_t random_below(uint64_t *state, size_t bound)
{
    *state = *state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (size_t)(*state >> 33U) % bound;
}
