#include "election/transition.h"

#include "unit.h"

#define ALL_FACTS (2U * FACT_ALL_CLOSED - 1)
#define ENDINGS                                                                                    \
    (FACT_LEFT | FACT_LOST_MAIN | FACT_LOST_GUARD | FACT_LEASE_ENDING | FACT_SERVICE_FAILED |      \
     FACT_UNHEALTHY)

static enum group_state expected(enum group_state state, unsigned facts)
{
    if (state == GROUP_OBSERVER)
        return facts & FACT_CANDIDATE ? GROUP_STANDBY : state;
    if (state == GROUP_LEADING)
        return facts & ENDINGS ? GROUP_CLOSING : state;
    if (state == GROUP_CLOSING)
        return facts & FACT_ALL_CLOSED ? GROUP_STANDBY : state;
    if (facts & FACT_LEFT)
        return GROUP_OBSERVER;
    if (state == GROUP_STANDBY)
        return facts & FACT_HAS_MAIN ? GROUP_ACQUIRING : state;
    if (facts & FACT_LOST_MAIN)
        return GROUP_STANDBY;
    return facts & FACT_HAS_GUARD ? GROUP_LEADING : state;
}

static void every_state_meets_every_set_of_facts(void **unused)
{
    (void)unused;
    for (enum group_state state = GROUP_OBSERVER; state <= GROUP_CLOSING; state++) {
        for (unsigned facts = 0; facts <= ALL_FACTS; facts++) {
            const struct transition *transition = transition_find(state, facts);
            assert_int_equal(transition ? transition->to : state, expected(state, facts));
        }
    }
}

static void a_failure_outranks_the_resignation_that_follows_it(void **unused)
{
    (void)unused;
    assert_string_equal(transition_find(GROUP_LEADING, ENDINGS)->reason, "service_failed");
    assert_null(transition_find(GROUP_LEADING, FACT_LOST_MAIN)->reason);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_state_meets_every_set_of_facts),
        cmocka_unit_test(a_failure_outranks_the_resignation_that_follows_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
