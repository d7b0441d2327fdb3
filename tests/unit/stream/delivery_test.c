#include <stdlib.h>
#include <string.h>

#include "base/check.h"
#include "base/clock.h"
#include "rig.h"
#include "stream/backlog.h"
#include "stream/fingerprint.h"

static struct rig rig;

static void open_rig(enum stream_key_order order, int64_t buffer_bytes)
{
    struct stream_options options = rig_options();
    options.key_order = order;
    options.buffer_bytes = buffer_bytes;
    rig_open(&rig, options, NULL);
}

static int tear_down(void **state)
{
    (void)state;
    rig_close(&rig);
    return 0;
}

/* Key N arrives at N times 100 ms. */
static void send_in_time(int first, int last)
{
    for (int key = first; key <= last; key++) {
        rig_pass(&rig, 100);
        rig_send(&rig, key, key);
    }
}

static enum cursor_state state_of(struct cursor_request request)
{
    struct cursor *cursor = rig_request(&rig, request);
    enum cursor_state state = rig_state(&rig, cursor);
    cursor_close(cursor, rig.now_ms);
    return state;
}

static void finishing_puts_out_what_had_come_and_nothing_later(void **state)
{
    (void)state;
    open_rig(STREAM_KEY_RISING, 100000);
    stream_lead(rig.stream, NULL, rig.now_ms);
    struct cursor *out = rig_cursor(&rig, CURSOR_OUT, CURSOR_FROM_DEFAULT);
    rig_send(&rig, 1, 5);
    backlog_begin_finishing(rig.stream, rig.now_ms);
    rig_send(&rig, 6, 9);
    assert_false(backlog_is_finished(rig.stream));
    rig.lease_over = true;
    rig_expect(&rig, out, 1, 0);
    rig.lease_over = false;
    rig_expect(&rig, out, 1, 5);
    assert_true(backlog_is_finished(rig.stream));
    cursor_close(out, rig.now_ms);
}

static void a_successor_is_trusted_only_a_period_after_its_feed_began(void **state)
{
    (void)state;
    open_rig(STREAM_KEY_RISING, 100000);
    stream_lead(rig.stream, NULL, rig.now_ms);
    struct cursor *out = rig_cursor(&rig, CURSOR_OUT, CURSOR_FROM_DEFAULT);
    send_in_time(1, 20);
    rig_expect(&rig, out, 1, 20);
    send_in_time(21, 30);
    backlog_begin_finishing(rig.stream, rig.now_ms);
    stream_step_down(rig.stream, rig.now_ms);
    send_in_time(31, 40);

    assert_int_equal(backlog_lacked_by(rig.stream, 2100 - PERIOD_MS), 0);
    assert_int_equal(backlog_lacked_by(rig.stream, 2101 - PERIOD_MS), 1);
    assert_int_equal(backlog_lacked_by(rig.stream, 3000), 10);
    assert_int_equal(backlog_lacked_by(rig.stream, 3350), 13);
    assert_int_equal(backlog_lacked_by(rig.stream, TIME_NEVER), 20);
    cursor_close(out, rig.now_ms);
    assert_int_equal(backlog_lacked_by(rig.stream, TIME_NEVER), 20);
}

static void a_loss_that_the_mark_reports_is_a_gap_unless_its_key_is_held(void **state)
{
    (void)state;
    open_rig(STREAM_KEY_RISING, 100000);
    rig_send(&rig, 5, 9);
    stream_lead(rig.stream, "lost:i:6", rig.now_ms);
    assert_int_equal(state_of((struct cursor_request){.epoch = 1}), CURSOR_DATA);
    stream_step_down(rig.stream, rig.now_ms);
    stream_lead(rig.stream, "lost:i:2", rig.now_ms);
    assert_int_equal(state_of((struct cursor_request){.epoch = 1}), CURSOR_GAP);
    assert_int_equal(stream_stats(rig.stream).replay_gaps, 1);
}

static void an_earlier_epoch_resumes_at_its_own_window_however_late(void **state)
{
    (void)state;
    open_rig(STREAM_KEY_RISING, 100000);
    send_in_time(1, 30);
    rig.kept_up_ms = 3000;
    rig.ended_kept_up_ms = 1500;
    stream_lead(rig.stream, NULL, rig.now_ms);
    rig_pass(&rig, 100 * PERIOD_MS);
    struct cursor *late = rig_request(&rig, (struct cursor_request){.epoch = 1, .position = 99});
    assert_int_equal(cursor_position(late), 4);
    rig_expect(&rig, late, 5, 30);
    cursor_close(late, rig.now_ms);
    rig.missed_leader = true;
    assert_int_equal(state_of((struct cursor_request){.epoch = 1}), CURSOR_GAP);
}

static void an_overrun_is_a_gap_by_position_by_epoch_and_for_the_replay(void **state)
{
    (void)state;
    open_rig(STREAM_KEY_RISING, STREAM_BUFFER_MIN_BYTES);
    rig_send(&rig, 1, 1000);
    stream_lead(rig.stream, NULL, rig.now_ms);
    struct stream_stats stats = stream_stats(rig.stream);
    struct cursor_request request = {.epoch = PRESENT_EPOCH, .position = 1000 - stats.held_tuples};
    assert_int_equal(stats.replay_gaps, 1);
    assert_int_equal(state_of(request), CURSOR_DATA);
    request.position--;
    assert_int_equal(state_of(request), CURSOR_GAP);
    stream_step_down(rig.stream, rig.now_ms);
    rig.kept_up_ms = 10 * PERIOD_MS;
    stream_lead(rig.stream, NULL, rig.now_ms);
    assert_int_equal(stream_stats(rig.stream).replay_gaps, 1);
    assert_int_equal(state_of((struct cursor_request){.epoch = 1}), CURSOR_GAP);
}

static void another_line_under_the_key_is_a_gap_only_in_a_newer_feed(void **state)
{
    (void)state;
    open_rig(STREAM_KEY_RISING, 100000);
    send_in_time(1, 3);
    rig_send(&rig, 5, 6);
    stream_lead(rig.stream, NULL, rig.now_ms);
    char digest[FINGERPRINT_LINE_SIZE];
    struct cursor_request request = {.after = "2", .after_size = 1, .digest = digest};
    fingerprint_line("a", 1, digest);
    assert_string_equal(digest, "af63dc4c8601ec8c");
    assert_int_equal(state_of(request), CURSOR_GAP);
    request.digest_ms = 100;
    assert_int_equal(state_of(request), CURSOR_DATA);

    request.digest_ms = 0;
    fingerprint_line("{\"k\":3}", strlen("{\"k\":3}"), digest);
    request.after = "3";
    assert_int_equal(state_of(request), CURSOR_DATA);
    request.after = "4";
    assert_int_equal(state_of(request), CURSOR_GAP);
}

/* The consumer has had 1 to 1000. This node got 1001 that many places before 1000. */
static enum cursor_state resume_with_early_tuple(int places)
{
    struct key_history *history = check_alloc(calloc(1, sizeof *history));
    for (int key = 1; key <= 1000; key++)
        key_history_add(history, &(struct key){.type = KEY_INTEGER, .integer = key});
    char order[FINGERPRINT_ORDER_SIZE];
    fingerprint_history(history, order);
    free(history);

    open_rig(STREAM_KEY_UNIQUE, 1000000);
    rig_send(&rig, 400, 1000 - places);
    rig_send(&rig, 1001, 1001);
    rig_send(&rig, 1001 - places, 1000);
    stream_lead(rig.stream, NULL, rig.now_ms);
    enum cursor_state state =
        state_of((struct cursor_request){.after = "1000", .after_size = 4, .order = order});
    rig_close(&rig);
    return state;
}

static void a_tuple_that_has_overtaken_the_key_is_a_gap(void **state)
{
    (void)state;
    assert_int_equal(resume_with_early_tuple(0), CURSOR_DATA);
    for (int places = 1; places <= 512; places += 73)
        assert_int_equal(resume_with_early_tuple(places), CURSOR_GAP);
}

#define TEST(name) cmocka_unit_test_teardown(name, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(finishing_puts_out_what_had_come_and_nothing_later),
        TEST(a_successor_is_trusted_only_a_period_after_its_feed_began),
        TEST(a_loss_that_the_mark_reports_is_a_gap_unless_its_key_is_held),
        TEST(an_earlier_epoch_resumes_at_its_own_window_however_late),
        TEST(an_overrun_is_a_gap_by_position_by_epoch_and_for_the_replay),
        TEST(another_line_under_the_key_is_a_gap_only_in_a_newer_feed),
        cmocka_unit_test(a_tuple_that_has_overtaken_the_key_is_a_gap),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
