#include <stdio.h>
#include <stdlib.h>

#include "base/check.h"
#include "rig.h"

#define MANY 100000

static struct stream_options small_buffer(void)
{
    struct stream_options options = rig_options();
    options.buffer_bytes = STREAM_BUFFER_MIN_BYTES;
    return options;
}

static void a_stalled_consumer_holds_input_up_and_is_then_cut_off(void **state)
{
    (void)state;
    struct rig rig;
    rig_open(&rig, small_buffer(), NULL);
    stream_lead(rig.stream, NULL, 0);
    struct cursor *stalled = rig_cursor(&rig, CURSOR_TUPLES, CURSOR_FROM_NOW);
    struct cursor *fast = rig_cursor(&rig, CURSOR_TUPLES, CURSOR_FROM_NOW);
    rig_pass(&rig, 10 * TIMEOUT_MS);
    int next = rig_send(&rig, 1, MANY);
    assert_true(stream_holds_input(rig.stream));
    rig_expect(&rig, fast, 1, next - 1);
    assert_int_equal(rig_send(&rig, next, MANY), next);

    rig_pass(&rig, TIMEOUT_MS - 1);
    assert_false(cursor_is_cut_off(stalled));
    rig.producer_wakes = 0;
    rig_pass(&rig, 1);
    assert_true(cursor_is_cut_off(stalled));
    assert_int_equal(rig.producer_wakes, 1);
    rig_send(&rig, next, next + 50);
    rig_expect(&rig, fast, next, next + 50);
    assert_int_equal(stream_stats(rig.stream).dropped,
                     stream_stats(rig.stream).oldest_key.integer - 1);
    cursor_close(stalled, rig.now_ms);
    cursor_close(fast, rig.now_ms);
    rig_close(&rig);
}

static void a_consumer_that_takes_a_little_is_never_cut_off(void **state)
{
    (void)state;
    struct rig rig;
    rig_open(&rig, small_buffer(), NULL);
    stream_lead(rig.stream, NULL, 0);
    struct cursor *slow = rig_cursor(&rig, CURSOR_TUPLES, CURSOR_FROM_NOW);
    for (int round = 0, next = 1; round < 1000; round++) {
        next = rig_send(&rig, next, MANY);
        rig_pass(&rig, TIMEOUT_MS - 1);
        assert_int_equal(rig_state(&rig, slow), CURSOR_DATA);
        cursor_advance(slow, 1, rig.now_ms);
    }
    assert_int_equal(stream_stats(rig.stream).dropped, 0);
    cursor_close(slow, rig.now_ms);
    rig_close(&rig);
}

static void input_that_was_held_up_is_as_old_as_the_back_pressure(void **state)
{
    (void)state;
    struct rig rig;
    struct stream_options options = small_buffer();
    options.consumer_timeout_ms = 10 * PERIOD_MS;
    rig_open(&rig, options, NULL);
    stream_lead(rig.stream, NULL, 0);
    struct cursor *slow = rig_cursor(&rig, CURSOR_TUPLES, CURSOR_FROM_NOW);
    int next = 1;
    for (int round = 1; round <= 5; round++) {
        next = rig_send(&rig, next, MANY);
        rig_pass(&rig, 2 * PERIOD_MS);
        rig_read(&rig, slow);
        assert_int_equal(stream_behind_ms(rig.stream, rig.now_ms), PERIOD_MS * 2 * round);
    }
    rig_send(&rig, next, next);
    rig_pass(&rig, 2 * PERIOD_MS);
    assert_int_equal(stream_behind_ms(rig.stream, rig.now_ms), 12 * PERIOD_MS);
    rig_read(&rig, slow);
    assert_int_equal(stream_behind_ms(rig.stream, rig.now_ms), 0);

    rig_send(&rig, next + 1, MANY);
    rig_pass(&rig, 7);
    assert_int_equal(stream_behind_ms(rig.stream, rig.now_ms), 7);
    cursor_close(slow, rig.now_ms);
    rig_close(&rig);
}

static void a_standby_counts_only_drops_from_its_window(void **state)
{
    (void)state;
    struct rig rig;
    rig_open(&rig, small_buffer(), NULL);
    struct cursor *out = rig_cursor(&rig, CURSOR_OUT, CURSOR_FROM_DEFAULT);
    rig_send(&rig, 1, 100);
    rig_pass(&rig, PERIOD_MS + 1);
    rig.kept_up_ms = rig.now_ms;
    assert_int_equal(rig_send(&rig, 101, 1000), 1001);
    struct stream_stats stats = stream_stats(rig.stream);
    assert_int_equal(stats.dropped, 900 - stats.held_tuples);
    cursor_close(out, rig.now_ms);
    rig_close(&rig);
}

static void a_full_buffer_ends_the_wait_for_the_mark(void **state)
{
    (void)state;
    struct rig rig;
    rig_open(&rig, small_buffer(), NULL);
    struct cursor *out = rig_cursor(&rig, CURSOR_OUT, CURSOR_FROM_DEFAULT);
    stream_lead(rig.stream, "i:99999", 0);
    rig_expect(&rig, out, 1, rig_send(&rig, 1, MANY) - 1);
    cursor_close(out, rig.now_ms);
    rig_close(&rig);
}

static void an_awaited_key_is_found_in_a_write_that_overruns_the_buffer(void **state)
{
    (void)state;
    static char input[MANY * 16];
    for (size_t key = 1, size = 0; key <= MANY; key++)
        size += (size_t)snprintf(input + size, sizeof input - size, "{\"k\":%zu}\n", key);
    struct rig rig;
    rig_open(&rig, small_buffer(), NULL);
    stream_lead(rig.stream, NULL, rig.now_ms);
    struct cursor *resuming = rig_after(&rig, "5");
    assert_int_equal(rig_write(&rig, input), PRODUCER_FULL);
    rig_expect(&rig, resuming, 6, (int)stream_stats(rig.stream).accepted);
    cursor_close(resuming, rig.now_ms);
    rig_close(&rig);
}

static void an_onlooker_holds_nobody_up(void **state)
{
    (void)state;
    struct rig rig;
    rig_open(&rig, small_buffer(), NULL);
    stream_lead(rig.stream, NULL, 0);
    struct cursor *onlooker =
        cursor_open(rig.stream, &(struct cursor_request){.lossy = true}, 0, NULL);
    assert_int_equal(rig_send(&rig, 1, 1000), 1001);
    rig_expect(&rig, onlooker, (int)stream_stats(rig.stream).oldest_key.integer, 1000);
    cursor_close(onlooker, rig.now_ms);
    rig_close(&rig);
}

static void a_group_with_a_stalled_consumer_does_not_keep_all_memory(void **state)
{
    (void)state;
    struct memory_budget *pool = memory_budget_new(200000, 1);
    struct rig greedy;
    struct rig other;
    rig_open(&greedy, rig_options(), pool);
    rig_open(&other, rig_options(), pool);
    stream_lead(greedy.stream, NULL, 0);
    struct cursor *stalled = rig_cursor(&greedy, CURSOR_TUPLES, CURSOR_FROM_NOW);
    int greedy_next = rig_send(&greedy, 1, 6000);
    int next = rig_send(&other, 1, 2000);
    assert_true(greedy_next == 6001 && next <= 2000);

    rig_pass(&greedy, TIMEOUT_MS);
    rig_pass(&other, TIMEOUT_MS);
    assert_true(cursor_is_cut_off(stalled));
    assert_int_equal(other.producer_wakes, 1);
    rig_send(&greedy, greedy_next, MANY);
    assert_int_equal(rig_send(&other, next, 2000), 2001);
    assert_int_equal(stream_stats(other.stream).held_tuples, 2000);
    cursor_close(stalled, greedy.now_ms);
    rig_close(&greedy);
    rig_close(&other);
    memory_budget_free(pool);
}

static void a_group_with_a_slow_consumer_cannot_refill_what_another_waits_for(void **state)
{
    (void)state;
    struct memory_budget *pool = memory_budget_new(200000, 1);
    struct rig greedy;
    struct rig other;
    rig_open(&greedy, rig_options(), pool);
    rig_open(&other, rig_options(), pool);
    stream_lead(greedy.stream, NULL, 0);
    struct cursor *slow = rig_cursor(&greedy, CURSOR_TUPLES, CURSOR_FROM_NOW);
    int next = 1;
    for (int round = 0, greedy_next = 1; round < 100; round++) {
        greedy_next = rig_send(&greedy, greedy_next, MANY);
        next = rig_send(&other, next, 2000);
        struct cursor_run run;
        assert_int_equal(cursor_peek(slow, 4000, 0, &run), CURSOR_DATA);
        cursor_advance(slow, run.size, 0);
    }
    assert_int_equal(stream_stats(other.stream).held_tuples, 2000);
    cursor_close(slow, 0);
    rig_close(&greedy);
    rig_close(&other);
    memory_budget_free(pool);
}

static void small_groups_are_cheap_and_stale_ones_give_way(void **state)
{
    (void)state;
    enum {
        GROUPS = 10000,
        LIMIT = GROUPS * 512
    };
    struct memory_budget *pool = memory_budget_new(LIMIT, 1);
    struct rig *rigs = check_alloc(calloc(GROUPS, sizeof *rigs));
    for (size_t i = 0; i < GROUPS; i++)
        rig_open(&rigs[i], rig_options(), pool);
    assert_int_equal(memory_budget_used_bytes(pool), 0);
    for (size_t i = 0; i < GROUPS; i++) {
        rig_send(&rigs[i], 1, 3);
        rigs[i].kept_up_ms = i == 0 ? 0 : 2 * PERIOD_MS;
    }
    assert_int_equal(stream_stats(rigs[1].stream).held_tuples, 3);

    rig_send(&rigs[0], 4, 20000);
    assert_int_equal(stream_stats(rigs[0].stream).held_tuples, 20000);
    assert_in_range(memory_budget_used_bytes(pool), 1, LIMIT);
    for (size_t i = 0; i < GROUPS; i++)
        rig_close(&rigs[i]);
    free(rigs);
    memory_budget_free(pool);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_stalled_consumer_holds_input_up_and_is_then_cut_off),
        cmocka_unit_test(a_consumer_that_takes_a_little_is_never_cut_off),
        cmocka_unit_test(input_that_was_held_up_is_as_old_as_the_back_pressure),
        cmocka_unit_test(a_standby_counts_only_drops_from_its_window),
        cmocka_unit_test(a_full_buffer_ends_the_wait_for_the_mark),
        cmocka_unit_test(an_awaited_key_is_found_in_a_write_that_overruns_the_buffer),
        cmocka_unit_test(an_onlooker_holds_nobody_up),
        cmocka_unit_test(a_group_with_a_stalled_consumer_does_not_keep_all_memory),
        cmocka_unit_test(a_group_with_a_slow_consumer_cannot_refill_what_another_waits_for),
        cmocka_unit_test(small_groups_are_cheap_and_stale_ones_give_way),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
