/* The rules of riding out that other rules cover for in nearly every simulated run. */
#include "election/witnesses.h"
#include "rig.h"
#include "unit.h"

#define RIDE_TEST(test) cmocka_unit_test_setup_teardown(test, rig_set_up_to_ride, rig_tear_down)

static void answer_asks(struct rig *rig, enum verdict verdict)
{
    struct ask ask;
    struct witness to;
    while (elector_next_ask(rig->elector, rig->now_ms, &ask, &to))
        elector_on_verdict(rig->elector, &ask, verdict, rig->now_ms);
}

static enum verdict ask_as_rival(struct rig *rig)
{
    return elector_on_ask(rig->elector, &(struct ask){.asker = RIVAL, .witness = rig->session},
                          rig->now_ms);
}

/* Lets time pass without the database, while the witness confirms. */
static void ride(struct rig *rig, int64_t duration_ms)
{
    for (int64_t i = 0; i < duration_ms; i++) {
        rig_stall(rig, 1);
        answer_asks(rig, VERDICT_CONFIRMED);
    }
}

/* The rival becomes our witness. Returns just after a beat. */
static struct rig *meet(void **state)
{
    struct rig *rig = *state;
    rig->rival = (struct reply_session){.id = RIVAL, .lease_ms = LEASE_MS};
    rig_run(rig, LEASE_MS / 5);
    answer_asks(rig, VERDICT_HAS_DATABASE);
    rig->rival.beat++;
    for (int beats = rig->calls[CALL_BEAT]; rig->calls[CALL_BEAT] == beats;) {
        rig_stall(rig, 1);
        rig_run(rig, 0);
    }
    assert_true(elector_ride_status(rig->elector, rig->now_ms).left_ms > 0);
    return rig;
}

static struct rig *lead(void **state, struct worker *worker)
{
    *worker = (struct worker){0};
    rig_add_worker(*state, worker, "w");
    rig_grant(*state, 5);
    return meet(state);
}

static void a_ride_ends_with_the_lease_that_begins_at_its_limit(void **state)
{
    struct worker worker;
    struct rig *rig = lead(state, &worker);
    ride(rig, RIDE_OUT_MS + 699);
    assert_true(rig_leads(rig));
    ride(rig, 1);
    assert_false(rig_leads(rig));
}

static void deadlines_count_from_the_sending_of_a_request(void **state)
{
    struct worker worker;
    struct rig *rig = lead(state, &worker);
    struct ask ask;
    struct witness to;
    rig_stall(rig, 400);
    assert_true(elector_next_ask(rig->elector, rig->now_ms, &ask, &to));
    rig_stall(rig, 250);
    elector_on_verdict(rig->elector, &ask, VERDICT_CONFIRMED, rig->now_ms);
    assert_int_equal(group_kill_at_ms(rig->group), rig->now_ms - 250 + 900);
}

static void a_late_confirmation_does_not_bring_a_leadership_back(void **state)
{
    struct worker worker;
    struct rig *rig = lead(state, &worker);
    struct ask ask;
    struct witness to;
    rig_stall(rig, 600);
    assert_true(elector_next_ask(rig->elector, rig->now_ms, &ask, &to));
    rig->now_ms += 100; /* frozen: there is no step */
    elector_on_verdict(rig->elector, &ask, VERDICT_CONFIRMED, rig->now_ms);
    assert_true(elector_ride_status(rig->elector, rig->now_ms).riding);
    assert_false(rig_leads(rig));
}

static void confirmations_extend_no_leadership_that_a_new_server_has_not_confirmed(void **state)
{
    struct worker worker;
    struct rig *rig = lead(state, &worker);
    int64_t stop_at_ms = group_stop_at_ms(rig->group);
    rig->server++;
    rig->withhold_row = true;
    rig_run(rig, LEASE_MS / 4);
    ride(rig, 400);
    assert_true(elector_ride_status(rig->elector, rig->now_ms).riding);
    assert_int_equal(group_stop_at_ms(rig->group), stop_at_ms);
}

static void a_node_rides_on_no_list_before_a_new_server_has_answered_a_beat(void **state)
{
    struct rig *rig = meet(state);
    rig->server++;
    rig_set_row(rig, 0, 0, 0); /* it learns of the server from another call */
    ride(rig, 600);
    assert_false(elector_ride_status(rig->elector, rig->now_ms).riding);
}

static void a_riding_node_hurries_to_reconnect_only_once_confirmations_stop(void **state)
{
    struct rig *rig = meet(state);
    assert_true(elector_hurry_from_ms(rig->elector) <= rig->now_ms);
    ride(rig, LEASE_MS);
    assert_in_range(elector_hurry_from_ms(rig->elector), rig->now_ms + LEASE_MS / 10,
                    rig->now_ms + LEASE_MS / 5);
}

static void a_witness_confirms_from_its_overdue_beat_until_its_lease_lapses(void **state)
{
    struct rig *rig = meet(state);
    rig->now_ms += 299;
    assert_int_equal(ask_as_rival(rig), VERDICT_HAS_DATABASE);
    rig->now_ms += 1;
    assert_int_equal(ask_as_rival(rig), VERDICT_CONFIRMED);
    rig->now_ms += 400;
    assert_int_equal(ask_as_rival(rig), VERDICT_LAPSED);
}

static void a_witness_that_is_about_to_end_its_session_does_not_confirm(void **state)
{
    struct rig *rig = meet(state);
    rig_stall(rig, 300);
    elector_shut_down(rig->elector);
    assert_int_equal(ask_as_rival(rig), VERDICT_LAPSED);
}

static void a_witness_does_not_confirm_for_another_session_or_an_unlisted_asker(void **state)
{
    struct rig *rig = meet(state);
    const struct ask misplaced = {.asker = RIVAL, .witness = rig->session + 1};
    rig_stall(rig, 300);
    assert_int_equal(elector_on_ask(rig->elector, &misplaced, rig->now_ms), VERDICT_OTHER_SESSION);
    assert_int_equal(ask_as_rival(rig), VERDICT_CONFIRMED);
    rig->server++;
    rig->rival.id = 0;
    rig_run(rig, 0);
    assert_int_equal(ask_as_rival(rig), VERDICT_UNKNOWN_ASKER);
}

static void a_witness_goes_on_confirming_for_two_leases_after_an_outage(void **state)
{
    struct rig *rig = meet(state);
    ride(rig, LEASE_MS);
    rig->rival.beat++;
    rig_run(rig, 0);
    for (int i = 0; i < 4; i++) {
        assert_int_equal(ask_as_rival(rig), VERDICT_CONFIRMED);
        rig->rival.beat++;
        rig_run(rig, LEASE_MS / 2);
    }
    assert_int_equal(ask_as_rival(rig), VERDICT_HAS_DATABASE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIDE_TEST(a_ride_ends_with_the_lease_that_begins_at_its_limit),
        RIDE_TEST(deadlines_count_from_the_sending_of_a_request),
        RIDE_TEST(a_late_confirmation_does_not_bring_a_leadership_back),
        RIDE_TEST(confirmations_extend_no_leadership_that_a_new_server_has_not_confirmed),
        RIDE_TEST(a_node_rides_on_no_list_before_a_new_server_has_answered_a_beat),
        RIDE_TEST(a_riding_node_hurries_to_reconnect_only_once_confirmations_stop),
        RIDE_TEST(a_witness_confirms_from_its_overdue_beat_until_its_lease_lapses),
        RIDE_TEST(a_witness_that_is_about_to_end_its_session_does_not_confirm),
        RIDE_TEST(a_witness_does_not_confirm_for_another_session_or_an_unlisted_asker),
        RIDE_TEST(a_witness_goes_on_confirming_for_two_leases_after_an_outage),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
