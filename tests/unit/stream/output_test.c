#include "rig.h"

static struct rig rig;
static struct cursor *out;

/* A standby that got keys 1 to 30, one every 100 ms, and last saw a leader keep up at key 25. */
static int set_up(void **state)
{
    (void)state;
    rig_open(&rig, rig_options(), NULL);
    out = rig_cursor(&rig, CURSOR_OUT, CURSOR_FROM_DEFAULT);
    for (int key = 1; key <= 30; key++) {
        rig_pass(&rig, 100);
        rig_send(&rig, key, key);
    }
    rig.kept_up_ms = 2500;
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    cursor_close(out, rig.now_ms);
    rig_close(&rig);
    return 0;
}

static void close_out(void)
{
    cursor_close(out, rig.now_ms);
    out = NULL;
}

static void take(size_t max_bytes)
{
    struct cursor_run run;
    assert_int_equal(cursor_peek(out, max_bytes, rig.now_ms, &run), CURSOR_DATA);
    cursor_advance(out, run.size, rig.now_ms);
}

static void expect_new(enum cursor_from from, int first, int last)
{
    struct cursor *cursor = rig_cursor(&rig, CURSOR_TUPLES, from);
    rig_expect(&rig, cursor, first, last);
    cursor_close(cursor, rig.now_ms);
}

static const char *mark(void)
{
    static char text[LIMIT_MARK_BYTES + 1];
    return stream_mark(rig.stream, VERDICT_OPEN, text) ? text : "none";
}

static void the_window_counts_back_from_when_the_leader_kept_up_not_from_now(void **state)
{
    (void)state;
    rig_expect(&rig, out, 1, 0);
    rig_pass(&rig, 100 * PERIOD_MS);
    stream_lead(rig.stream, NULL, rig.now_ms);
    assert_int_equal(rig.cursor_wakes, 1);
    rig_send(&rig, 31, 32);
    rig_expect(&rig, out, 15, 32);
}

static void the_replay_counts_as_put_out_at_the_election(void **state)
{
    (void)state;
    stream_lead(rig.stream, NULL, rig.now_ms);
    rig_pass(&rig, PERIOD_MS);
    rig_send(&rig, 31, 31);
    expect_new(CURSOR_FROM_DEFAULT, 15, 31);
    expect_new(CURSOR_FROM_DEFAULT, 15, 31);
    rig_pass(&rig, 1);
    expect_new(CURSOR_FROM_DEFAULT, 31, 31);
    expect_new(CURSOR_FROM_OLDEST, 1, 31);
    expect_new(CURSOR_FROM_NOW, 1, 0);
}

static void a_second_leadership_repeats_nothing_that_was_put_out(void **state)
{
    (void)state;
    stream_lead(rig.stream, NULL, rig.now_ms);
    rig_expect(&rig, out, 15, 30);
    stream_step_down(rig.stream, rig.now_ms);
    assert_false(stream_has_replay(rig.stream));
    rig_send(&rig, 31, 32);
    rig_expect(&rig, out, 1, 0);
    stream_lead(rig.stream, NULL, rig.now_ms);
    rig_expect(&rig, out, 31, 32);
    expect_new(CURSOR_FROM_DEFAULT, 31, 32);
}

static void nothing_is_written_once_the_lease_is_over(void **state)
{
    (void)state;
    stream_lead(rig.stream, NULL, rig.now_ms);
    struct cursor *waiting = rig_cursor(&rig, CURSOR_TUPLES, CURSOR_FROM_DEFAULT);
    struct cursor *others = rig_cursor(&rig, CURSOR_WHEN_NOT_LEADER, CURSOR_FROM_DEFAULT);
    take(3);
    rig.lease_over = true;
    rig_send(&rig, 31, 31);
    assert_int_equal(rig_state(&rig, out), CURSOR_CUT_OFF);
    assert_int_equal(rig_state(&rig, waiting), CURSOR_IDLE);
    assert_null(rig_cursor(&rig, CURSOR_TUPLES, CURSOR_FROM_DEFAULT));
    rig_expect(&rig, others, 31, 31);
    stream_step_down(rig.stream, rig.now_ms);
    assert_int_equal(rig_state(&rig, waiting), CURSOR_ENDED);
    cursor_close(waiting, rig.now_ms);
    cursor_close(others, rig.now_ms);
}

static void the_mark_is_what_has_left_for_the_slowest_consumer(void **state)
{
    (void)state;
    stream_lead(rig.stream, NULL, rig.now_ms);
    struct cursor *fast = rig_cursor(&rig, CURSOR_TUPLES, CURSOR_FROM_DEFAULT);
    rig_expect(&rig, fast, 15, 30);
    take(20);
    take(3);
    stream_step_down(rig.stream, rig.now_ms);
    assert_int_equal(rig_state(&rig, fast), CURSOR_ENDED);
    take(100);
    assert_false(stream_is_flushed(rig.stream));
    assert_string_equal(mark(), "old:i:16");
    assert_int_equal(rig_state(&rig, out), CURSOR_IDLE);
    assert_true(stream_is_flushed(rig.stream));
    assert_string_equal(mark(), "old:i:17");
    cursor_close(fast, rig.now_ms);
}

static void a_consumer_that_broke_off_leaves_no_mark(void **state)
{
    (void)state;
    stream_lead(rig.stream, NULL, rig.now_ms);
    take(20);
    rig_state(&rig, out);
    close_out();
    stream_step_down(rig.stream, rig.now_ms);
    assert_string_equal(mark(), "none");
    stream_lead(rig.stream, NULL, rig.now_ms);
    expect_new(CURSOR_FROM_DEFAULT, 15, 30);
    stream_step_down(rig.stream, rig.now_ms);
    assert_string_equal(mark(), "i:30");
}

static void a_write_that_may_be_lost_after_the_step_down_leaves_no_mark(void **state)
{
    (void)state;
    close_out();
    stream_lead(rig.stream, NULL, rig.now_ms);
    struct cursor_request request = {.port = CURSOR_TUPLES, .resets = true};
    out = cursor_open(rig.stream, &request, rig.now_ms, NULL);
    take(20);
    take(20);
    stream_step_down(rig.stream, rig.now_ms);
    assert_string_equal(mark(), "none");
    close_out();
    assert_string_equal(mark(), "none");
}

static void tuples_gathered_for_one_write_are_not_given_before_it(void **state)
{
    (void)state;
    stream_lead(rig.stream, NULL, rig.now_ms);
    struct cursor_run run;
    struct key key;
    for (int expected = 15; cursor_peek_tuple(out, rig.now_ms, &run, &key) == CURSOR_DATA;
         expected++) {
        assert_int_equal(key.integer, expected);
        cursor_advance(out, run.size, rig.now_ms);
    }
    stream_step_down(rig.stream, rig.now_ms);
    assert_string_equal(mark(), "old:i:14");
    rig_state(&rig, out);
    assert_string_equal(mark(), "i:30");
}

static void no_mark_is_left_when_nobody_has_read(void **state)
{
    (void)state;
    close_out();
    stream_lead(rig.stream, NULL, rig.now_ms);
    stream_step_down(rig.stream, rig.now_ms);
    assert_string_equal(mark(), "none");
}

static void a_mark_that_nobody_has_passed_is_handed_on(void **state)
{
    (void)state;
    close_out();
    stream_lead(rig.stream, "i:20", rig.now_ms);
    stream_step_down(rig.stream, rig.now_ms);
    assert_string_equal(mark(), "i:20");
}

static void output_starts_after_the_mark_and_after_overrides_it(void **state)
{
    (void)state;
    stream_lead(rig.stream, "i:28", rig.now_ms);
    rig_expect(&rig, out, 29, 30);
    expect_new(CURSOR_FROM_DEFAULT, 29, 30);
    struct cursor *cursor = rig_after(&rig, "3");
    rig_expect(&rig, cursor, 4, 30);
    cursor_close(cursor, rig.now_ms);
}

static void a_mark_ahead_of_the_feed_is_awaited(void **state)
{
    (void)state;
    stream_lead(rig.stream, "i:33", rig.now_ms);
    rig_pass(&rig, PERIOD_MS - 1);
    rig_expect(&rig, out, 1, 0);
    rig_send(&rig, 31, 35);
    rig_expect(&rig, out, 34, 35);
}

static void a_mark_that_never_comes_swallows_nothing(void **state)
{
    (void)state;
    stream_lead(rig.stream, "i:1000", rig.now_ms);
    rig_send(&rig, 31, 35);
    rig_pass(&rig, PERIOD_MS);
    rig_expect(&rig, out, 15, 35);
    rig_pass(&rig, PERIOD_MS);
    expect_new(CURSOR_FROM_DEFAULT, 15, 35);
}

static void a_mark_that_the_feed_passes_over_gives_the_window(void **state)
{
    (void)state;
    stream_lead(rig.stream, "i:31", rig.now_ms);
    rig_write(&rig, "{\"k\":32}\n");
    assert_int_equal(rig_state(&rig, out), CURSOR_DATA);
    take(9);
    assert_int_equal(stream_behind_ms(rig.stream, rig.now_ms), 1500);
}

static void a_mark_met_after_the_period_is_ignored_even_before_the_tick(void **state)
{
    (void)state;
    stream_lead(rig.stream, "i:31", rig.now_ms);
    rig.now_ms += PERIOD_MS + 1;
    rig_send(&rig, 31, 32);
    rig_expect(&rig, out, 15, 32);
}

static void a_consumer_that_goes_during_the_close_still_holds_the_mark_back(void **state)
{
    (void)state;
    stream_lead(rig.stream, "i:25", rig.now_ms);
    take(9);
    rig_state(&rig, out);
    stream_step_down(rig.stream, rig.now_ms);
    close_out();
    assert_string_equal(mark(), "i:26");
}

static void an_old_mark_counts_if_its_key_is_here(void **state)
{
    (void)state;
    stream_lead(rig.stream, "old:i:28", rig.now_ms);
    rig_expect(&rig, out, 29, 30);
}

static void an_old_mark_is_not_awaited(void **state)
{
    (void)state;
    stream_lead(rig.stream, "old:i:33", rig.now_ms);
    rig_send(&rig, 31, 35);
    rig_expect(&rig, out, 15, 35);
}

static void a_mark_of_an_unknown_form_gives_the_window(void **state)
{
    (void)state;
    stream_lead(rig.stream, "x:28", rig.now_ms);
    rig_expect(&rig, out, 15, 30);
}

static void a_replay_that_nobody_could_take_yet_counts_as_lag(void **state)
{
    (void)state;
    close_out();
    stream_lead(rig.stream, NULL, rig.now_ms);
    rig_pass(&rig, PERIOD_MS);
    assert_int_equal(stream_behind_ms(rig.stream, rig.now_ms), 2500);
    rig_pass(&rig, 1);
    assert_int_equal(stream_behind_ms(rig.stream, rig.now_ms), 0);
}

static void what_a_consumer_left_behind_counts_as_lag_for_a_period(void **state)
{
    (void)state;
    stream_lead(rig.stream, NULL, rig.now_ms);
    for (int i = 0; i < 5; i++)
        take(9);
    rig_state(&rig, out);
    assert_int_equal(stream_behind_ms(rig.stream, rig.now_ms), 1000);
    close_out();
    rig_pass(&rig, PERIOD_MS - 1);
    assert_int_equal(stream_behind_ms(rig.stream, rig.now_ms), 1999);
    rig_pass(&rig, 1);
    assert_int_equal(stream_behind_ms(rig.stream, rig.now_ms), 0);
}

static struct cursor_queue queue;

static struct cursor_queue ask_queue(void *user)
{
    (void)user;
    return queue;
}

static void ignore_wake(void *user)
{
    (void)user;
}

static void lead_into_a_queue(void)
{
    close_out();
    struct cursor_request request = {.port = CURSOR_OUT, .wake = ignore_wake, .queue = ask_queue};
    queue = (struct cursor_queue){0};
    out = cursor_open(rig.stream, &request, rig.now_ms, NULL);
    stream_lead(rig.stream, NULL, rig.now_ms);
    rig_expect(&rig, out, 15, 30);
}

static void what_waits_in_the_kernel_counts_as_lag(void **state)
{
    (void)state;
    lead_into_a_queue();
    rig_pass(&rig, 7);
    assert_int_equal(stream_behind_ms(rig.stream, rig.now_ms), 0);
    for (queue.bytes = 1; queue.bytes < 400; queue.bytes++) {
        size_t earlier = (queue.bytes - 1) / 9; /* tuples of 9 bytes, 100 ms apart */
        assert_int_equal(stream_behind_ms(rig.stream, rig.now_ms),
                         7 + 100 * (earlier < 15 ? earlier : 15));
    }
    queue.bytes = 3 * 9;
    close_out();
    assert_int_equal(stream_behind_ms(rig.stream, rig.now_ms), 207);
}

static void a_queue_that_nobody_will_read_leaves_no_mark(void **state)
{
    (void)state;
    char mark[LIMIT_MARK_BYTES + 1];
    lead_into_a_queue();
    stream_step_down(rig.stream, rig.now_ms);
    assert_true(stream_is_flushed(rig.stream));
    queue = (struct cursor_queue){.bytes = 1};
    assert_false(stream_is_flushed(rig.stream));
    assert_true(stream_mark(rig.stream, VERDICT_OPEN, mark));
    queue = (struct cursor_queue){.abandoned = true};
    assert_true(stream_mark(rig.stream, VERDICT_OPEN, mark));
    queue.bytes = 1;
    assert_true(stream_is_flushed(rig.stream));
    assert_false(stream_mark(rig.stream, VERDICT_OPEN, mark));
}

static void a_key_ahead_of_the_feed_is_awaited_for_a_period(void **state)
{
    (void)state;
    stream_lead(rig.stream, NULL, rig.now_ms);
    struct cursor *near = rig_after(&rig, "32");
    struct cursor *far = rig_after(&rig, "99");
    assert_null(rig_after(&rig, "3x"));
    rig_pass(&rig, PERIOD_MS - 1);
    assert_int_equal(rig_state(&rig, near), CURSOR_SEEKING);
    rig_send(&rig, 31, 33);
    rig_expect(&rig, near, 33, 33);
    assert_int_equal(rig_state(&rig, far), CURSOR_SEEKING);
    rig_pass(&rig, 1);
    assert_int_equal(rig_state(&rig, far), CURSOR_AHEAD);
    cursor_close(near, rig.now_ms);
    cursor_close(far, rig.now_ms);
}

static void a_key_before_the_feed_will_do_only_right_before_it(void **state)
{
    (void)state;
    stream_lead(rig.stream, NULL, rig.now_ms);
    struct cursor *adjacent = rig_after(&rig, "0");
    struct cursor *earlier = rig_after(&rig, "-1");
    rig_expect(&rig, adjacent, 1, 30);
    assert_int_equal(rig_state(&rig, earlier), CURSOR_GAP);
    cursor_close(adjacent, rig.now_ms);
    cursor_close(earlier, rig.now_ms);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(
            the_window_counts_back_from_when_the_leader_kept_up_not_from_now, set_up, tear_down),
        cmocka_unit_test_setup_teardown(the_replay_counts_as_put_out_at_the_election, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(a_second_leadership_repeats_nothing_that_was_put_out,
                                        set_up, tear_down),
        cmocka_unit_test_setup_teardown(nothing_is_written_once_the_lease_is_over, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(the_mark_is_what_has_left_for_the_slowest_consumer, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(tuples_gathered_for_one_write_are_not_given_before_it,
                                        set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_consumer_that_broke_off_leaves_no_mark, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(a_write_that_may_be_lost_after_the_step_down_leaves_no_mark,
                                        set_up, tear_down),
        cmocka_unit_test_setup_teardown(no_mark_is_left_when_nobody_has_read, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_mark_that_nobody_has_passed_is_handed_on, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(output_starts_after_the_mark_and_after_overrides_it, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(a_mark_ahead_of_the_feed_is_awaited, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_mark_that_never_comes_swallows_nothing, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(a_mark_that_the_feed_passes_over_gives_the_window, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(an_old_mark_counts_if_its_key_is_here, set_up, tear_down),
        cmocka_unit_test_setup_teardown(an_old_mark_is_not_awaited, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_mark_met_after_the_period_is_ignored_even_before_the_tick,
                                        set_up, tear_down),
        cmocka_unit_test_setup_teardown(
            a_consumer_that_goes_during_the_close_still_holds_the_mark_back, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_mark_of_an_unknown_form_gives_the_window, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(a_replay_that_nobody_could_take_yet_counts_as_lag, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(what_a_consumer_left_behind_counts_as_lag_for_a_period,
                                        set_up, tear_down),
        cmocka_unit_test_setup_teardown(what_waits_in_the_kernel_counts_as_lag, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_queue_that_nobody_will_read_leaves_no_mark, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(a_key_ahead_of_the_feed_is_awaited_for_a_period, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(a_key_before_the_feed_will_do_only_right_before_it, set_up,
                                        tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
