#include "base/limits.h"
#include "rig.h"
#include "unit.h"

static void the_guard_is_freed_when_the_last_service_has_closed(void **state)
{
    struct rig *rig = *state;
    struct worker quick = {.closes_at_once = true};
    struct worker slow = {0};
    rig_add_worker(rig, &quick, "quick");
    rig_add_worker(rig, &slow, "slow");
    rig_set_row(rig, rig->session, RIVAL, 4);
    assert_int_equal(rig_state(rig), GROUP_ACQUIRING);
    assert_int_equal(quick.starts, 0);
    rig_grant(rig, 5);
    assert_int_equal(slow.epoch, 5);

    rig_set_row(rig, RIVAL, rig->session, 5);
    rig_run(rig, 5 * LEASE_MS);
    assert_int_equal(quick.stops + slow.stops, 2);
    assert_int_equal(rig->freed, 0);
    assert_true(group_kill_at_ms(rig->group) > rig->now_ms);
    service_closed(slow.service);
    rig_run(rig, 0);
    assert_int_equal(rig->freed, 5);
}

static void a_service_added_in_a_close_waits_for_a_new_epoch(void **state)
{
    struct rig *rig = *state;
    struct worker first = {0};
    struct worker late = {0};
    rig_add_worker(rig, &first, "first");
    rig_grant(rig, 5);
    rig_set_row(rig, RIVAL, rig->session, 5);
    rig_add_worker(rig, &late, "late");
    rig_grant(rig, 5); /* main comes back */
    service_closed(first.service);
    rig_run(rig, 100);
    assert_int_equal(late.starts, 0);
    assert_int_equal(rig->freed, 5);
    rig_grant(rig, 6);
    assert_int_equal(first.epoch, 6);
    assert_int_equal(late.epoch, 6);
}

static void services_come_and_go_in_one_epoch_until_the_last_leaves(void **state)
{
    struct rig *rig = *state;
    struct worker first = {.closes_at_once = true};
    struct worker second = {.closes_at_once = true};
    rig_add_worker(rig, &first, "first");
    rig_grant(rig, 5);
    rig_add_worker(rig, &second, "second");
    assert_int_equal(second.epoch, 5);
    service_remove(first.service);
    rig_run(rig, 0);
    assert_true(first.stops == 1 && first.removed && rig_leads(rig));

    int reports = rig->calls[CALL_REPORT];
    service_remove(second.service);
    rig_run(rig, 100);
    assert_int_equal(rig_state(rig), GROUP_OBSERVER);
    assert_true(rig->standing == STANDING_LEAVING && rig->freed == 5);
    assert_int_equal(rig->calls[CALL_REPORT], reports + 1);
}

static void a_replacement_waits_for_its_namesake(void **state)
{
    struct rig *rig = *state;
    struct worker old = {0};
    struct worker replacement = {0};
    group_join(rig->group);
    rig_add_worker(rig, &old, "w");
    rig_grant(rig, 5);
    service_remove(old.service);
    rig_add_worker(rig, &replacement, "w");
    assert_int_equal(replacement.starts, 0);
    service_closed(old.service);
    rig_run(rig, 0);
    assert_int_equal(replacement.epoch, 5);
}

static void failures_close_the_others_and_back_off_up_to_a_cap(void **state)
{
    struct rig *rig = *state;
    struct worker sound = {.closes_at_once = true};
    struct worker failing = {0};
    rig_add_worker(rig, &sound, "sound");
    rig_add_worker(rig, &failing, "failing");
    const int64_t backoffs_ms[] = {500, 1000, 2000, 4000, 8000, 16000, 30000, 30000};
    for (int i = 0; i < 8; i++) {
        rig_grant(rig, i + 1);
        service_failed(failing.service, "broken");
        rig_run(rig, backoffs_ms[i] - 1);
        assert_true(sound.stops == i + 1 && failing.stops == 0);
        assert_string_equal(rig->reason, "service_failed");
        assert_int_equal(rig->standing, STANDING_FAILING);
        rig_run(rig, 50);
        assert_int_equal(rig->standing, STANDING_READY);
    }
    rig_grant(rig, 20);
    rig_run(rig, LIMIT_BACKOFF_MAX_MS);
    service_failed(failing.service, "broken");
    rig_run(rig, 550);
    assert_int_equal(rig->standing, STANDING_READY);
}

static void a_guard_that_comes_after_main_has_gone_is_freed(void **state)
{
    struct rig *rig = *state;
    struct worker worker = {0};
    rig_add_worker(rig, &worker, "w");
    rig_set_row(rig, RIVAL, rig->session, 5);
    assert_int_equal(rig->freed, 5);
    rig_grant(rig, 5);
    assert_int_equal(worker.starts, 0);
}

static void a_release_that_may_be_lost_is_sent_again(void **state)
{
    struct rig *rig = *state;
    group_join(rig->group);
    rig_grant(rig, 5);
    group_leave(rig->group);
    assert_true(rig_send(rig));
    rig->freed = 0;
    elector_on_failure(rig->elector, rig->now_ms);
    rig_run(rig, 100);
    assert_int_equal(rig->freed, 5);
}

static void shutting_down_ends_the_session_after_the_work(void **state)
{
    struct rig *rig = *state;
    struct worker worker = {0};
    rig_add_worker(rig, &worker, "w");
    rig_grant(rig, 5);
    elector_shut_down(rig->elector);
    rig_run(rig, 5 * LEASE_MS);
    assert_int_equal(rig->standing, STANDING_LEAVING);
    assert_int_equal(rig->calls[CALL_CLOSE_SESSION], 0);
    service_closed(worker.service);
    rig_run(rig, 0);
    assert_int_equal(rig->last[CALL_CLOSE_SESSION].target, rig->session);
    assert_true(elector_is_done(rig->elector));
}

static void shutting_down_does_not_wait_long_for_the_database(void **state)
{
    struct rig *rig = *state;
    elector_shut_down(rig->elector);
    rig_stall(rig, 1000);
    assert_false(elector_is_done(rig->elector));
    rig_stall(rig, 1001);
    assert_true(elector_is_done(rig->elector));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(the_guard_is_freed_when_the_last_service_has_closed),
        RIG_TEST(a_service_added_in_a_close_waits_for_a_new_epoch),
        RIG_TEST(services_come_and_go_in_one_epoch_until_the_last_leaves),
        RIG_TEST(a_replacement_waits_for_its_namesake),
        RIG_TEST(failures_close_the_others_and_back_off_up_to_a_cap),
        RIG_TEST(a_guard_that_comes_after_main_has_gone_is_freed),
        RIG_TEST(a_release_that_may_be_lost_is_sent_again),
        RIG_TEST(shutting_down_ends_the_session_after_the_work),
        RIG_TEST(shutting_down_does_not_wait_long_for_the_database),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
