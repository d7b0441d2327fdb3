#include "journal/checkpoints.h"

#include "unit.h"

/* Batch i has ten tuples from number 10 i, and found the journal at position 1000 + 20 i. */
static struct checkpoints after_batches(int count)
{
    struct checkpoints checkpoints = {0};
    for (int i = 0; i < count; i++)
        checkpoints_add(&checkpoints, 10 * (uint64_t)i, 1000 + 20 * (int64_t)i);
    return checkpoints;
}

static void writing_begins_again_with_the_first_batch_that_can_be_lost(void **unused)
{
    (void)unused;
    struct checkpoints checkpoints = after_batches(10);
    assert_int_equal(checkpoints_rewind(&checkpoints, 1100, 0, 100), 50);
    assert_int_equal(checkpoints_rewind(&checkpoints, 1079, 0, 50), 30);
    assert_int_equal(checkpoints_rewind(&checkpoints, 0, 0, 30), 0);
}

static void no_lost_batch_is_passed_over_however_many_there_were(void **unused)
{
    (void)unused;
    const int batches = 20 * CHECKPOINTS_MAX;
    const struct checkpoints all = after_batches(batches);
    for (int first_lost = 0; first_lost < batches; first_lost++) {
        struct checkpoints checkpoints = all;
        uint64_t number = checkpoints_rewind(&checkpoints, 1000 + 20 * (int64_t)first_lost, 0,
                                             10 * (uint64_t)batches);
        uint64_t exact = 10 * (uint64_t)first_lost;
        assert_in_range(number, first_lost >= batches - CHECKPOINTS_MAX / 2 ? exact : 0, exact);
    }
}

static void what_may_have_been_pruned_is_not_written_again(void **unused)
{
    (void)unused;
    struct checkpoints checkpoints = after_batches(10);
    assert_int_equal(checkpoints_rewind(&checkpoints, 1100, 5000, 100), 100);
    assert_int_equal(checkpoints_rewind(&checkpoints, 1000, 1050, 100), 30);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(writing_begins_again_with_the_first_batch_that_can_be_lost),
        cmocka_unit_test(no_lost_batch_is_passed_over_however_many_there_were),
        cmocka_unit_test(what_may_have_been_pruned_is_not_written_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
