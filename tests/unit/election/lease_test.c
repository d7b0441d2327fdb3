#include "rig.h"
#include "unit.h"

/* Leads in epoch 5, with a worker that closes only when the test says so. */
static struct rig *lead(void **state, struct worker *worker)
{
    struct rig *rig = *state;
    *worker = (struct worker){0};
    rig_add_worker(rig, worker, "w");
    rig_grant(rig, 5);
    assert_true(rig_leads(rig));
    return rig;
}

static void deadlines_count_from_the_sending_of_a_beat(void **state)
{
    struct worker worker;
    struct rig *rig = lead(state, &worker);
    rig_stall(rig, 200);
    assert_true(rig_send(rig));
    int64_t sent_ms = rig->now_ms;
    rig_stall(rig, 250);
    rig_reply(rig);
    assert_int_equal(group_stop_at_ms(rig->group), sent_ms + 700);
    assert_int_equal(group_kill_at_ms(rig->group), sent_ms + 900);

    assert_true(group_leads(rig->group, sent_ms + 699));
    assert_false(group_leads(rig->group, sent_ms + 700));
    assert_int_equal(group_status(rig->group, sent_ms + 700).epoch, 0);
    rig_stall(rig, 450);
    assert_int_equal(worker.stops, 1);
}

static void a_late_reply_does_not_bring_an_epoch_back(void **state)
{
    struct worker worker;
    struct rig *rig = lead(state, &worker);
    rig_stall(rig, 200);
    assert_true(rig_send(rig));
    rig->now_ms += 550; /* frozen: there is no step */
    assert_false(rig_leads(rig));
    rig_reply(rig);
    assert_false(rig_leads(rig));

    rig_run(rig, 0);
    service_closed(worker.service);
    rig_run(rig, 500);
    assert_int_equal(rig->freed, 5);
    assert_string_equal(rig->reason, "lease_expired");
    assert_int_equal(worker.starts, 1);
}

static void a_grant_that_arrives_after_the_deadline_waits_for_a_beat(void **state)
{
    struct rig *rig = *state;
    group_join(rig->group);
    assert_true(rig_send(rig));
    rig->row.main = rig->row.guard = rig->session;
    rig->row.epoch = ++rig->version;
    rig->now_ms += 750;
    rig_reply(rig);
    elector_step(rig->elector, rig->now_ms);
    assert_int_equal(rig_state(rig), GROUP_ACQUIRING);
    rig_run(rig, 0);
    assert_true(rig_leads(rig));
}

static void a_failed_call_means_jeopardy_and_a_beat_at_once(void **state)
{
    struct worker worker;
    struct rig *rig = lead(state, &worker);
    elector_on_failure(rig->elector, rig->now_ms);
    assert_true(group_status(rig->group, rig->now_ms).in_jeopardy);
    assert_true(rig_send(rig));
    assert_int_equal(rig->call->kind, CALL_BEAT);
    rig_reply(rig);
    assert_false(group_status(rig->group, rig->now_ms).in_jeopardy);
    assert_true(rig_leads(rig));
}

static void a_lost_session_is_ended_only_after_its_work(void **state)
{
    struct worker worker;
    struct rig *rig = lead(state, &worker);
    int64_t old = rig->session;
    int64_t kill_at_ms = group_kill_at_ms(rig->group);
    rig_stall(rig, 900);
    rig_run(rig, 3000);
    assert_int_not_equal(rig->session, old);
    assert_int_equal(group_kill_at_ms(rig->group), kill_at_ms);
    assert_int_equal(rig->standing, STANDING_FAILING);
    assert_int_equal(rig->calls[CALL_CLOSE_SESSION], 0);

    service_closed(worker.service);
    rig_run(rig, 0);
    assert_int_equal(rig->last[CALL_CLOSE_SESSION].target, old);
    assert_int_equal(rig->standing, STANDING_READY);
}

static void a_session_that_the_database_lacks_stops_the_work(void **state)
{
    struct worker worker;
    struct rig *rig = lead(state, &worker);
    rig->session = 0;
    rig_run(rig, 200);
    assert_int_equal(worker.stops, 1);
    assert_int_equal(rig->calls[CALL_OPEN_SESSION], 2);
}

static void a_new_server_renews_a_term_only_after_confirming_it(void **state)
{
    struct worker worker;
    struct rig *rig = lead(state, &worker);
    int64_t stop_at_ms = group_stop_at_ms(rig->group);
    rig->server = 2;
    rig->withhold_row = true;
    rig_run(rig, 600);
    assert_true(rig->calls[CALL_BEAT] >= 2);
    assert_int_equal(group_stop_at_ms(rig->group), stop_at_ms);
    rig->withhold_row = false;
    rig_run(rig, 2000);
    assert_int_equal(group_status(rig->group, rig->now_ms).epoch, 5);
}

static void an_unconfirmed_term_stops_at_its_old_deadline(void **state)
{
    struct worker worker;
    struct rig *rig = lead(state, &worker);
    rig->server = 2;
    rig->withhold_row = true;
    rig_run(rig, 700);
    assert_int_equal(worker.stops, 1);
}

static void an_epoch_that_a_new_server_brings_back_is_freed_unused(void **state)
{
    struct worker worker;
    struct rig *rig = lead(state, &worker);
    int64_t kill_at_ms = group_kill_at_ms(rig->group);
    rig->server = 2;
    rig_grant(rig, 4);
    rig_run(rig, 400);
    assert_int_equal(worker.stops, 1);
    assert_int_equal(group_kill_at_ms(rig->group), kill_at_ms);
    assert_int_equal(rig->freed, 0);
    service_closed(worker.service);
    rig_run(rig, 0);
    assert_int_equal(rig->freed, 4);
    assert_int_equal(worker.starts, 1);
}

static void a_rival_expires_a_whole_lease_of_its_own_after_its_last_beat(void **state)
{
    struct rig *rig = *state;
    rig->rival = (struct reply_session){.id = RIVAL, .lease_ms = 3000};
    rig_run(rig, 2000);
    rig->rival.beat++;
    rig_run(rig, 200 + 2999);
    assert_int_equal(rig->calls[CALL_EXPIRE_SESSION], 0);
    rig_run(rig, 1);
    assert_int_equal(rig->last[CALL_EXPIRE_SESSION].target, RIVAL);
    assert_int_equal(rig->last[CALL_EXPIRE_SESSION].target_beat, 1);
}

static void the_watch_starts_again_on_a_new_server(void **state)
{
    struct rig *rig = *state;
    rig->rival = (struct reply_session){.id = RIVAL, .lease_ms = LEASE_MS};
    rig_run(rig, 1000);
    rig->server = 2;
    rig_run(rig, 1100);
    assert_int_equal(rig->calls[CALL_EXPIRE_SESSION], 0);
    rig_run(rig, 100);
    assert_int_equal(rig->calls[CALL_EXPIRE_SESSION], 1);
}

static void the_quiet_period_is_counted_down_on_our_own_clock(void **state)
{
    struct rig *rig = *state;
    rig->quiet_ms = 3000;
    rig_run(rig, 200 + 2999);
    assert_in_range(rig->quiet_ms, 1, 200);
    rig_run(rig, 1);
    assert_int_equal(rig->quiet_ms, 0);
}

static void a_node_that_is_cut_off_for_a_lease_names_no_leader(void **state)
{
    struct rig *rig = *state;
    rig->rival = (struct reply_session){.id = RIVAL, .lease_ms = 60000};
    rig_set_row(rig, RIVAL, RIVAL, 7);
    assert_string_equal(group_status(rig->group, rig->now_ms + 999).leader_id, "b");
    assert_null(group_status(rig->group, rig->now_ms + 1000).leader_id);
}

static void an_idle_node_only_beats(void **state)
{
    struct worker worker;
    struct rig *rig = lead(state, &worker);
    int64_t calls_before = rig->last[CALL_POLL].number;
    rig_run(rig, 10 * LEASE_MS);
    assert_int_equal(rig->calls[CALL_BEAT], 50);
    assert_int_equal(rig->last[CALL_BEAT].number - calls_before, 50);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(deadlines_count_from_the_sending_of_a_beat),
        RIG_TEST(a_late_reply_does_not_bring_an_epoch_back),
        RIG_TEST(a_grant_that_arrives_after_the_deadline_waits_for_a_beat),
        RIG_TEST(a_failed_call_means_jeopardy_and_a_beat_at_once),
        RIG_TEST(a_lost_session_is_ended_only_after_its_work),
        RIG_TEST(a_session_that_the_database_lacks_stops_the_work),
        RIG_TEST(a_new_server_renews_a_term_only_after_confirming_it),
        RIG_TEST(an_unconfirmed_term_stops_at_its_old_deadline),
        RIG_TEST(an_epoch_that_a_new_server_brings_back_is_freed_unused),
        RIG_TEST(a_rival_expires_a_whole_lease_of_its_own_after_its_last_beat),
        RIG_TEST(the_watch_starts_again_on_a_new_server),
        RIG_TEST(the_quiet_period_is_counted_down_on_our_own_clock),
        RIG_TEST(a_node_that_is_cut_off_for_a_lease_names_no_leader),
        RIG_TEST(an_idle_node_only_beats),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
