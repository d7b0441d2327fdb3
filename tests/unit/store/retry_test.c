/* When stores try again, on a clock of our own, against a socket that cannot exist. */
#include "store/store.h"

#include <poll.h>
#include <stdlib.h>

#include "base/clock.h"
#include "unit.h"

#define HERD 50
#define LEASE_MS 10000

static struct store *stranded(void)
{
    struct store *store =
        store_new(&(struct store_config){.db = "host=/dev/null user=app"}, LEASE_MS, NULL);
    assert_non_null(store);
    return store;
}

/* Lets the attempt that is due at `now_ms` fail, and returns the time of the next. */
static int64_t fail_at(struct store *store, int64_t now_ms)
{
    struct store_event event;
    while (!store_next_event(store, now_ms, &event))
        assert_int_equal(poll(&(struct pollfd){store_fd(store), POLLIN, 0}, 1, 60000), 1);
    assert_int_equal(event.kind, STORE_DISCONNECTED);
    return store_wake_at_ms(store);
}

static void the_first_retry_is_at_once_and_pauses_double_up_to_a_limit(void **state)
{
    (void)state;
    struct store *store = stranded();
    assert_int_equal(fail_at(store, 0), 0);
    int64_t now_ms = 0;
    for (int64_t pause_ms = 50; pause_ms < 20000; pause_ms *= 2) {
        int64_t longest_ms = time_min(pause_ms, 2000);
        int64_t next_ms = fail_at(store, now_ms);
        assert_in_range(next_ms - now_ms, longest_ms / 2, longest_ms);
        now_ms = next_ms;
    }
    store_free(store);
}

static void nodes_that_failed_together_do_not_return_together(void **state)
{
    (void)state;
    int64_t first_ms = TIME_NEVER;
    int64_t last_ms = 0;
    for (int node = 0; node < HERD; node++) {
        struct store *store = stranded();
        int64_t at_ms = 0;
        for (int attempt = 0; attempt < 7; attempt++)
            at_ms = fail_at(store, at_ms);
        first_ms = time_min(first_ms, at_ms);
        last_ms = time_max(last_ms, at_ms);
        store_free(store);
    }
    assert_true(last_ms - first_ms > 300);
}

static void a_store_in_a_hurry_does_not_back_off(void **state)
{
    (void)state;
    struct store *store = stranded();
    store_retry_fast(store, 0, LEASE_MS);
    int64_t now_ms = 0;
    for (int attempt = 0; attempt < 16; attempt++) {
        int64_t next_ms = fail_at(store, now_ms);
        assert_in_range(next_ms - now_ms, 0, LEASE_MS / 20);
        now_ms = next_ms;
    }
    store_free(store);
}

static void a_hurry_does_not_begin_before_its_time(void **state)
{
    (void)state;
    struct store *store = stranded();
    store_retry_fast(store, LEASE_MS, (int64_t)2 * LEASE_MS);
    int attempts = 0;
    int64_t now_ms = 0;
    for (; now_ms < LEASE_MS; attempts++)
        now_ms = fail_at(store, now_ms);
    assert_in_range(now_ms, LEASE_MS, LEASE_MS + LEASE_MS / 20);
    assert_true(attempts < 20);
    store_free(store);
}

int main(void)
{
    clearenv();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_first_retry_is_at_once_and_pauses_double_up_to_a_limit),
        cmocka_unit_test(nodes_that_failed_together_do_not_return_together),
        cmocka_unit_test(a_store_in_a_hurry_does_not_back_off),
        cmocka_unit_test(a_hurry_does_not_begin_before_its_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
