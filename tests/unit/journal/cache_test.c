#include "journal/cache.h"

#include <stdlib.h>
#include <string.h>

#include "base/limits.h"
#include "unit.h"

static const int owner;
static const int other_owner;

static bool has_next(struct journal_cache *cache, int64_t server, int64_t position)
{
    return journal_cache_find(cache, &owner, (struct journal_place){server, position}) != NULL;
}

static void a_run_serves_every_place_whose_next_tuple_it_has(void **unused)
{
    (void)unused;
    struct journal_cache cache;
    journal_cache_init(&cache);
    journal_cache_add(&cache, &owner, (struct journal_place){1, 11}, 10, "a\nb\nc\n");
    journal_cache_add(&cache, &owner, (struct journal_place){1, 20}, 500, "after a jump\n");
    for (int64_t position = 0; position < 600; position++) {
        bool expected = (position >= 9 && position < 12) || (position >= 20 && position < 500);
        assert_int_equal(has_next(&cache, 1, position), expected);
    }
    assert_false(has_next(&cache, 2, 10));
    assert_null(journal_cache_find(&cache, &other_owner, (struct journal_place){1, 10}));
    journal_cache_forget(&cache, &owner, 11);
    assert_int_equal(cache.count, 2);
    journal_cache_forget(&cache, &owner, 12);
    assert_int_equal(cache.count, 1);
    journal_cache_forget(&cache, &owner, INT64_MAX);
    assert_int_equal(cache.bytes, 0);
}

static void at_its_limit_the_run_that_was_used_least_recently_goes(void **unused)
{
    (void)unused;
    size_t size = LIMIT_JOURNAL_CACHE_BYTES * 2 / 5;
    char *line = calloc(1, size + 1);
    assert_non_null(line);
    memset(line, 'x', size - 1);
    line[size - 1] = '\n';
    struct journal_cache cache;
    journal_cache_init(&cache);
    for (int64_t position = 0; position < 3; position++) {
        journal_cache_add(&cache, &owner, (struct journal_place){1, position}, position + 1, line);
        assert_true(has_next(&cache, 1, 0));
    }
    assert_false(has_next(&cache, 1, 1));
    assert_true(has_next(&cache, 1, 2));
    journal_cache_forget(&cache, &owner, INT64_MAX);
    free(line);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_run_serves_every_place_whose_next_tuple_it_has),
        cmocka_unit_test(at_its_limit_the_run_that_was_used_least_recently_goes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
