#include <stdlib.h>
#include <string.h>

#include "base/check.h"
#include "rig.h"

#define PADDING (3 << 20)

static struct rig rig;

static int set_up(void **state)
{
    (void)state;
    struct stream_options options = rig_options();
    options.max_tuple_bytes = options.buffer_bytes = 16 << 20;
    rig_open(&rig, options, NULL);
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    rig_close(&rig);
    return 0;
}

static void offer(const char *end)
{
    char *padding = check_alloc(calloc(1, PADDING + 1));
    memset(padding, 'x', PADDING);
    assert_int_equal(rig_write(&rig, "{\"a\":\""), PRODUCER_OK);
    assert_int_equal(rig_write(&rig, padding), PRODUCER_OK);
    assert_int_equal(rig_write(&rig, end), PRODUCER_FULL);
    free(padding);
}

static enum producer_result send(const char *end)
{
    offer(end);
    rig_run_job(&rig);
    return rig_write(&rig, end);
}

static void a_long_line_is_stored_only_after_another_thread_has_checked_it(void **state)
{
    (void)state;
    static const char end[] = "\",\"k\":1}\r\n{\"k\":2}\n";
    offer(end);
    assert_int_equal(rig_write(&rig, end), PRODUCER_FULL);
    assert_int_equal(stream_stats(rig.stream).accepted, 0);
    rig_run_job(&rig);
    assert_int_equal(rig.producer_wakes, 1);
    assert_int_equal(rig_write(&rig, end), PRODUCER_OK);

    struct stream_stats stats = stream_stats(rig.stream);
    assert_int_equal(stats.oldest_key.integer, 1);
    assert_int_equal(stats.newest_key.integer, 2);
    assert_int_equal(stats.accepted_bytes, PADDING + strlen("{\"a\":\"") + strlen(end) - 1);
}

static void a_long_line_is_a_duplicate_or_bad_like_any_other(void **state)
{
    (void)state;
    assert_int_equal(send("\",\"k\":1}\n"), PRODUCER_OK);
    assert_int_equal(send("\",\"k\":1}\n"), PRODUCER_OK);
    assert_int_equal(stream_stats(rig.stream).duplicates, 1);
    assert_int_equal(send("\",}\n"), PRODUCER_FAILED);
    assert_non_null(strstr(rig.error.text, "line 3: not a JSON object"));
}

static void a_key_that_is_set_meanwhile_counts(void **state)
{
    (void)state;
    static const char end[] = "\",\"k\":1,\"j\":5}\n";
    offer(end);
    struct stream_options options = *stream_options(rig.stream);
    memcpy(options.key, ".j,.k", sizeof ".j,.k");
    assert_true(stream_configure(rig.stream, &options, NULL));
    rig_run_job(&rig);
    assert_int_equal(rig_write(&rig, end), PRODUCER_FULL);
    rig_run_job(&rig);
    assert_int_equal(rig_write(&rig, end), PRODUCER_OK);
    struct stream_stats stats = stream_stats(rig.stream);
    char json[KEY_JSON_SIZE];
    assert_string_equal(key_to_json(&stats.newest_key, json), "[5,1]");
}

static void a_producer_that_closes_meanwhile_is_not_woken(void **state)
{
    (void)state;
    offer("\",\"k\":1}\n");
    producer_close(rig.producer);
    rig.producer = NULL;
    rig_run_job(&rig);
    assert_int_equal(rig.producer_wakes, 0);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_long_line_is_stored_only_after_another_thread_has_checked_it),
        TEST(a_long_line_is_a_duplicate_or_bad_like_any_other),
        TEST(a_key_that_is_set_meanwhile_counts),
        TEST(a_producer_that_closes_meanwhile_is_not_woken),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
