#include "journal/checkpoints.h"

#include <stdbool.h>

#include "unit.h"

/* Batch i has ten tuples from number 10 i, and found the journal at position 1000 + 20 i. The node
 * holds the last `held` batches. */
static struct checkpoints after_batches(uint64_t count, uint64_t held)
{
    struct checkpoints checkpoints = {0};
    for (uint64_t i = 0; i < count; i++)
        checkpoints_add(&checkpoints, (struct checkpoint){10 * i, 1000 + 20 * (int64_t)i},
                        i < held ? 0 : 10 * (i + 1 - held));
    return checkpoints;
}

static void writing_begins_again_with_the_first_batch_that_can_be_lost(void **unused)
{
    (void)unused;
    struct checkpoints checkpoints = after_batches(10, 10);
    assert_int_equal(checkpoints_first_lost(&checkpoints, 1100, 0, 100), 50);
    assert_int_equal(checkpoints_first_lost(&checkpoints, 1079, 0, 100), 30);
    assert_int_equal(checkpoints_first_lost(&checkpoints, 0, 0, 100), 0);
    checkpoints_rewind(&checkpoints, 50);
    assert_int_equal(checkpoints_first_lost(&checkpoints, 1140, 0, 50), 40);
    checkpoints_free(&checkpoints);
}

static void no_lost_batch_that_is_held_is_passed_over_whatever_is_pruned(void **unused)
{
    (void)unused;
    const uint64_t batches = 20000;
    const uint64_t held = 2000;
    struct checkpoints checkpoints = after_batches(batches, held);
    for (uint64_t lost = 0; lost < batches; lost++) {
        int64_t survived = 1000 + 20 * (int64_t)lost;
        bool is_held = lost >= batches - held;
        uint64_t number =
            checkpoints_first_lost(&checkpoints, survived, is_held ? survived : 0, 10 * batches);
        assert_in_range(number, is_held ? 10 * lost : 0, 10 * lost);
    }
    assert_in_range(checkpoints.capacity, held, 2 * held + 64);
    checkpoints_free(&checkpoints);
}

static void what_may_have_been_pruned_is_not_written_again(void **unused)
{
    (void)unused;
    struct checkpoints checkpoints = after_batches(10, 10);
    assert_int_equal(checkpoints_first_lost(&checkpoints, 1100, 5000, 100), 100);
    assert_int_equal(checkpoints_first_lost(&checkpoints, 1000, 1050, 100), 30);
    checkpoints_free(&checkpoints);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(writing_begins_again_with_the_first_batch_that_can_be_lost),
        cmocka_unit_test(no_lost_batch_that_is_held_is_passed_over_whatever_is_pruned),
        cmocka_unit_test(what_may_have_been_pruned_is_not_written_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
