#include "election/fitness.h"

#include "rig.h"
#include "unit.h"

static void a_guard_that_comes_to_an_ineligible_node_is_freed_unused(void **state)
{
    struct rig *rig = *state;
    struct worker worker = {0};
    rig_add_worker(rig, &worker, "w");
    group_set_eligible(rig->group, false, "no disk");
    rig_grant(rig, 5);
    assert_int_equal(worker.starts, 0);
    assert_int_equal(rig->standing, STANDING_INELIGIBLE);
    assert_int_equal(rig->freed, 5);
}

static void an_admission_lasts_for_one_server_but_a_leadership_goes_on(void **state)
{
    struct rig *rig = *state;
    struct worker worker = {.closes_at_once = true};
    group_require_admission(rig->group);
    rig_add_worker(rig, &worker, "w");
    assert_int_equal(rig->standing, STANDING_INELIGIBLE);
    group_admit(rig->group);
    rig_grant(rig, 5);

    rig->server = 2;
    rig_run(rig, 2000);
    assert_true(rig_leads(rig));
    assert_int_equal(rig->standing, STANDING_READY);

    rig_grant(rig, 6);
    rig_run(rig, 100);
    assert_int_equal(worker.starts, 1);
    assert_int_equal(rig->standing, STANDING_INELIGIBLE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_guard_that_comes_to_an_ineligible_node_is_freed_unused),
        RIG_TEST(an_admission_lasts_for_one_server_but_a_leadership_goes_on),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
