#include <stdlib.h>

#include "base/check.h"
#include "base/clock.h"
#include "election/policy.h"
#include "rig.h"
#include "unit.h"

static int64_t kept_up_ms(const struct rig *rig)
{
    return group_progress_ms(rig->group);
}

static struct rig *stand_by(void **state)
{
    struct rig *rig = *state;
    group_join(rig->group);
    rig->rival = (struct reply_session){.id = RIVAL, .lease_ms = 60000};
    rig_set_row(rig, RIVAL, RIVAL, 7);
    rig->rival.seen = rig->version;
    return rig;
}

static void rival_beats(struct rig *rig, int64_t offset_ms)
{
    rig->rival.beat++;
    rig->rival.progress = (struct progress){.known = true, .offset_ms = offset_ms};
    rig_run(rig, 200);
}

static void a_beat_that_was_held_up_does_not_move_the_window_too_far(void **state)
{
    struct rig *rig = stand_by(state);
    rival_beats(rig, 200);
    int64_t sent_ms = rig->now_ms; /* a fifth of a lease after the one before */
    rig_run(rig, 5000);
    rival_beats(rig, 200);
    assert_in_range(kept_up_ms(rig), sent_ms - 200, sent_ms);
}

static void a_long_lag_allows_for_a_slow_clock(void **state)
{
    struct rig *rig = stand_by(state);
    rival_beats(rig, 200);
    rival_beats(rig, -100000);
    assert_in_range(rig->now_ms - kept_up_ms(rig), 105000, 110000);
}

static void a_beat_says_nothing_about_a_grant_that_its_sender_had_not_read(void **state)
{
    struct rig *rig = stand_by(state);
    rig->rival.seen = rig->version - 1;
    rival_beats(rig, 200);
    rival_beats(rig, 200);
    assert_int_equal(kept_up_ms(rig), TIME_LONG_AGO);
}

static void a_closing_leader_is_not_keeping_up(void **state)
{
    struct rig *rig = stand_by(state);
    rival_beats(rig, 200);
    rival_beats(rig, 200);
    int64_t before_ms = kept_up_ms(rig);
    assert_int_not_equal(before_ms, TIME_LONG_AGO);
    rig_set_row(rig, rig->session, RIVAL, 7);
    rival_beats(rig, 200);
    rival_beats(rig, 200);
    assert_int_equal(kept_up_ms(rig), before_ms);
}

static void ignore(struct policy *policy)
{
    (void)policy;
}

static int64_t never(struct policy *policy, int64_t now_ms)
{
    (void)policy;
    (void)now_ms;
    return TIME_NEVER;
}

static int64_t three_seconds_ago(struct policy *policy, int64_t now_ms)
{
    (void)policy;
    return now_ms - 3000;
}

static void a_leaders_beat_carries_its_lag(void **state)
{
    struct rig *rig = *state;
    struct policy *policy = check_alloc(malloc(sizeof *policy));
    *policy = (struct policy){ignore, ignore, never, three_seconds_ago};
    group_set_policy(rig->group, policy);
    group_join(rig->group);
    rig_grant(rig, 5);
    rig_run(rig, 50 + 200); /* the early beat of a new leader, and a regular one */
    const struct progress *progress = &rig->last[CALL_BEAT].progress;
    assert_int_equal(progress->laggard_count, 1);
    assert_int_equal(progress->laggards[0].offset_ms, 200 - 3000);
}

static void a_thawed_leader_does_not_claim_to_have_kept_up(void **state)
{
    struct rig *rig = *state;
    struct worker worker = {0};
    rig_add_worker(rig, &worker, "w");
    rig_grant(rig, 5);
    rig->now_ms += 200;
    assert_true(rig_send(rig));
    assert_int_equal(rig->call->kind, CALL_BEAT);
    int64_t frozen_ms = rig->now_ms;
    rig->now_ms += LEASE_MS * 6 / 10;
    rig_reply(rig); /* it moves the deadline, but only after that has passed */
    rig_run(rig, 0);
    assert_int_equal(rig_state(rig), GROUP_CLOSING);
    assert_in_range(kept_up_ms(rig), frozen_ms - 200, frozen_ms);
}

static void a_beat_does_not_vouch_for_a_guard_that_a_new_server_may_remember(void **state)
{
    struct rig *rig = stand_by(state);
    rig_run(rig, 200);
    assert_false(rig->last[CALL_BEAT].progress.known);
    rig->server = 2;
    rig->withhold_row = true;
    rig_run(rig, 400);
    assert_int_equal(rig->last[CALL_BEAT].progress.laggard_count, 1);
    rig->withhold_row = false;
    rig_run(rig, 400);
    assert_false(rig->last[CALL_BEAT].progress.known);
}

static void a_beat_that_follows_an_unanswered_one_says_nothing(void **state)
{
    struct rig *rig = *state;
    struct worker worker = {0};
    rig_add_worker(rig, &worker, "w");
    rig_grant(rig, 5);
    rig->now_ms += 200;
    assert_true(rig_send(rig));
    assert_true(rig->last[CALL_BEAT].progress.known);
    elector_on_failure(rig->elector, rig->now_ms);
    rig_run(rig, 0);
    assert_false(rig->last[CALL_BEAT].progress.known);
    rig_run(rig, 200);
    assert_true(rig->last[CALL_BEAT].progress.known);
}

static void only_a_node_that_stood_by_uses_the_mark(void **state)
{
    struct rig *rig = stand_by(state);
    rig->row.mark = "17";
    rig_grant(rig, 8);
    assert_string_equal(group_mark(rig->group), "17");
    group_leave(rig->group);
    rig_run(rig, 0);
    group_join(rig->group);
    rig_grant(rig, 9);
    assert_true(rig_leads(rig));
    assert_null(group_mark(rig->group));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_beat_that_was_held_up_does_not_move_the_window_too_far),
        RIG_TEST(a_long_lag_allows_for_a_slow_clock),
        RIG_TEST(a_beat_says_nothing_about_a_grant_that_its_sender_had_not_read),
        RIG_TEST(a_closing_leader_is_not_keeping_up),
        RIG_TEST(a_leaders_beat_carries_its_lag),
        RIG_TEST(a_thawed_leader_does_not_claim_to_have_kept_up),
        RIG_TEST(a_beat_does_not_vouch_for_a_guard_that_a_new_server_may_remember),
        RIG_TEST(a_beat_that_follows_an_unanswered_one_says_nothing),
        RIG_TEST(only_a_node_that_stood_by_uses_the_mark),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
