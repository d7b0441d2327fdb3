#include <stdio.h>

#include "base/limits.h"
#include "rig.h"
#include "unit.h"

static size_t count_groups(const struct rig *rig)
{
    size_t count = 0;
    for (struct group *each = NULL; (each = elector_next(rig->elector, each));)
        count++;
    return count;
}

/* Joins and leaves more new groups than a node remembers. */
static void churn(struct rig *rig)
{
    static int number;
    for (int i = 0; i < 2 * LIMIT_UNUSED_GROUPS; i++) {
        char name[20];
        (void)snprintf(name, sizeof name, "n%d", number++);
        struct group *group = elector_group(rig->elector, name, NULL);
        assert_non_null(group);
        group_join(group);
        rig_run(rig, 0);
        group_leave(group);
        rig_run(rig, 0);
    }
}

static bool outlasts_churn(struct rig *rig)
{
    churn(rig);
    rig_run(rig, 2 * (int64_t)LEASE_MS);
    return elector_find(rig->elector, "g") != NULL;
}

static void ever_new_names_never_reach_the_limit_of_groups(void **state)
{
    struct rig *rig = *state;
    for (int joined = 0; joined <= LIMIT_GROUPS; joined += 2 * LIMIT_UNUSED_GROUPS) {
        assert_false(outlasts_churn(rig));
        assert_int_equal(count_groups(rig), LIMIT_UNUSED_GROUPS);
    }
}

static void any_number_of_groups_may_be_without_a_leader_for_a_lease(void **state)
{
    struct rig *rig = *state;
    churn(rig);
    rig_run(rig, LEASE_MS - 1);
    assert_int_equal(count_groups(rig), 2 * LIMIT_UNUSED_GROUPS + 1);
}

static void count_event(void *count, const struct event *event)
{
    (void)event;
    ++*(int *)count;
}

static void each_kind_of_use_keeps_a_group(void **state)
{
    struct rig *rig = *state;
    group_ref(rig->group);
    assert_true(outlasts_churn(rig));
    group_unref(rig->group);

    group_set_data(rig->group, rig);
    assert_true(outlasts_churn(rig));
    group_set_data(rig->group, NULL);

    struct listener listener = {.on_event = count_event, .user = &(int){0}, .group = rig->group};
    elector_listen(rig->elector, &listener);
    assert_true(outlasts_churn(rig));
    elector_unlisten(rig->elector, &listener);

    group_join(rig->group);
    assert_true(outlasts_churn(rig));

    struct worker worker = {0};
    rig_add_worker(rig, &worker, "w");
    group_leave(rig->group);
    assert_true(outlasts_churn(rig));
    service_remove(worker.service);

    rig_set_row(rig, RIVAL, RIVAL, 7);
    assert_true(outlasts_churn(rig));
    rig_set_row(rig, 0, 0, 7);
    assert_false(outlasts_churn(rig));
}

static void a_group_at_a_cursor_keeps_its_age_and_goes_once_the_cursor_has_moved(void **state)
{
    struct rig *rig = *state;
    struct group *cursor = NULL;
    group_move_cursor(&cursor, rig->group);
    rig_set_row(rig, 0, 0, 7); /* causes a step, which reviews its use */
    assert_true(outlasts_churn(rig));
    assert_int_equal(count_groups(rig), LIMIT_UNUSED_GROUPS + 1);

    group_move_cursor(&cursor, NULL);
    rig_run(rig, LEASE_MS);
    assert_null(elector_find(rig->elector, "g"));
    assert_int_equal(count_groups(rig), LIMIT_UNUSED_GROUPS);
}

static void a_group_that_comes_back_asks_for_an_epoch_above_its_last(void **state)
{
    struct rig *rig = *state;
    rig_set_row(rig, 0, 0, 7);
    assert_false(outlasts_churn(rig));
    group_join(elector_group(rig->elector, "g", NULL));
    assert_true(rig_send(rig));
    if (rig->call->kind == CALL_BEAT) {
        rig_reply(rig);
        assert_true(rig_send(rig));
    }
    assert_int_equal(rig->call->claims[0].highest_epoch, 7);
}

static void a_guard_that_a_new_server_remembers_is_freed_though_its_group_is_forgotten(void **state)
{
    struct rig *rig = *state;
    rig_set_row(rig, RIVAL, RIVAL, 7);
    assert_false(outlasts_churn(rig));
    rig->server = 2;
    rig->row.main = rig->row.guard = rig->session;
    rig->row.epoch = 5;
    rig_run(rig, LEASE_MS);
    assert_int_equal(rig->freed, 5);
    assert_int_equal(rig->standing, STANDING_LEAVING);
}

static void a_listener_of_one_group_costs_the_others_nothing(void **state)
{
    struct rig *rig = *state;
    int count = 0;
    struct listener listener = {.on_event = count_event, .user = &count, .group = rig->group};
    elector_listen(rig->elector, &listener);
    churn(rig);
    assert_int_equal(count, 0);
    rig_set_row(rig, 0, 0, 7);
    assert_int_equal(count, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(ever_new_names_never_reach_the_limit_of_groups),
        RIG_TEST(any_number_of_groups_may_be_without_a_leader_for_a_lease),
        RIG_TEST(each_kind_of_use_keeps_a_group),
        RIG_TEST(a_group_at_a_cursor_keeps_its_age_and_goes_once_the_cursor_has_moved),
        RIG_TEST(a_group_that_comes_back_asks_for_an_epoch_above_its_last),
        cmocka_unit_test_setup_teardown(
            a_guard_that_a_new_server_remembers_is_freed_though_its_group_is_forgotten,
            rig_set_up_for_own_groups, rig_tear_down),
        RIG_TEST(a_listener_of_one_group_costs_the_others_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
