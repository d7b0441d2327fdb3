/* What the elector does about calls that raise an SQL error, and which calls cannot wait. */
#include <stdio.h>

#include "base/limits.h"
#include "election/schedule.h"
#include "rig.h"
#include "unit.h"

/* Like rig_run(), but every call of that kind raises an error. */
static void run_failing(struct rig *rig, enum call_kind kind, int64_t duration_ms)
{
    int64_t rival = rig->rival.id;
    for (int64_t end_ms = rig->now_ms + duration_ms; rig->now_ms < end_ms; rig->now_ms++) {
        while (elector_wake_at_ms(rig->elector, true) <= rig->now_ms && rig_send(rig)) {
            rig->rival.id = rival; /* the rig ends it as the call is sent */
            if (rig->call->kind == kind)
                elector_on_error(rig->elector, "no", true, rig->now_ms);
            else
                rig_reply(rig);
        }
    }
}

static void a_claim_that_fails_backs_off_and_ends_when_the_group_is_left(void **state)
{
    struct rig *rig = *state;
    group_join(rig->group);
    run_failing(rig, CALL_REPORT, 20 * LEASE_MS);
    assert_in_range(rig->calls[CALL_REPORT], 5, 10);
    assert_true(elector_is_ready(rig->elector, rig->now_ms));

    rig->calls[CALL_REPORT] = 0;
    group_leave(rig->group);
    run_failing(rig, CALL_REPORT, 60 * LEASE_MS);
    assert_int_equal(rig->calls[CALL_REPORT], 0);
}

static void a_group_is_not_forgotten_until_the_database_knows_that_it_was_left(void **state)
{
    struct rig *rig = *state;
    group_join(rig->group);
    rig_run(rig, 0);
    group_leave(rig->group);
    for (int i = 0; i < 2 * LIMIT_UNUSED_GROUPS; i++) {
        run_failing(rig, CALL_REPORT, 10);
        char name[20];
        (void)snprintf(name, sizeof name, "n%d", i);
        assert_non_null(elector_group(rig->elector, name, NULL));
    }
    assert_null(elector_find(rig->elector, "n0"));

    rig->standing = STANDING_READY;
    rig_run(rig, LIMIT_BACKOFF_MAX_MS + 2 * LEASE_MS);
    assert_int_equal(rig->standing, STANDING_LEAVING);
}

static void an_expiry_that_fails_backs_off_and_holds_up_no_claim(void **state)
{
    struct rig *rig = *state;
    rig->rival = (struct reply_session){.id = RIVAL, .lease_ms = LEASE_MS};
    run_failing(rig, CALL_EXPIRE_SESSION, 5 * LEASE_MS);
    assert_in_range(rig->calls[CALL_EXPIRE_SESSION], 5, 10);
    group_join(rig->group);
    run_failing(rig, CALL_EXPIRE_SESSION, 1);
    assert_int_equal(rig->standing, STANDING_READY);
    rig_run(rig, LEASE_MS);
    assert_int_equal(rig->rival.id, 0);
}

static void every_call_but_a_routine_poll_is_urgent(void **state)
{
    struct rig *rig = *state;
    elector_set_notified(rig->elector, false);
    rig->rival = (struct reply_session){.id = RIVAL, .lease_ms = LEASE_MS};
    group_join(rig->group);
    for (int64_t end_ms = rig->now_ms + 2 * LEASE_MS; rig->now_ms < end_ms; rig->now_ms++) {
        elector_step(rig->elector, rig->now_ms);
        bool urgent = elector_has_urgent_call(rig->elector, rig->now_ms);
        assert_int_equal(urgent, rig_send(rig) && rig->call->kind != CALL_POLL);
        if (rig->call)
            rig_reply(rig);
    }
    assert_true(rig->calls[CALL_POLL] > 10 && rig->calls[CALL_EXPIRE_SESSION] == 1);
    rig_run(rig, 0);
    assert_false(elector_has_urgent_call(rig->elector, rig->now_ms));
    elector_on_notice(rig->elector, &(struct notice){.version = ++rig->version}, rig->now_ms);
    assert_true(elector_has_urgent_call(rig->elector, rig->now_ms));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_claim_that_fails_backs_off_and_ends_when_the_group_is_left),
        RIG_TEST(a_group_is_not_forgotten_until_the_database_knows_that_it_was_left),
        RIG_TEST(an_expiry_that_fails_backs_off_and_holds_up_no_claim),
        RIG_TEST(every_call_but_a_routine_poll_is_urgent),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
