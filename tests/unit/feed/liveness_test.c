#include "base/clock.h"
#include "election/rig.h"
#include "feed/feed_liveness.h"
#include "unit.h"

/* The only parts of a stream that the policy asks for. */
struct stream {
    bool holds_input;
    int64_t behind_ms;
};

bool stream_holds_input(const struct stream *stream)
{
    return stream->holds_input;
}

int64_t stream_behind_ms(const struct stream *stream, int64_t now_ms)
{
    (void)now_ms;
    return stream->behind_ms;
}

static struct feed_liveness *lead(struct rig *rig, bool starved)
{
    struct feed_liveness *liveness = feed_liveness_of(rig->group);
    assert_true(group_configure(rig->group, &(struct group_options){.feed_timeout_ms = 500}, NULL));
    group_join(rig->group);
    rig->row.starved = starved;
    rig_grant(rig, 5);
    return liveness;
}

static void a_starved_leader_yields_after_two_timeouts_unless_it_holds_input(void **state)
{
    struct rig *rig = *state;
    struct stream stream = {.holds_input = true};
    struct replay_source source = {.stream = &stream};
    struct feed_liveness *liveness = lead(rig, true);
    LIST_INSERT_HEAD(&liveness->progress.sources, &source, link);
    feed_liveness_note_input(liveness, rig->now_ms);
    rig_run(rig, 5000);
    assert_int_equal(rig->yields, 0);

    stream.holds_input = false;
    feed_liveness_note_input(liveness, rig->now_ms);
    rig_run(rig, 999);
    assert_int_equal(rig->yields, 0);
    rig_run(rig, 100);
    assert_int_equal(rig->yields, 1);
}

static void a_leader_without_a_stream_is_idle_from_the_start_and_vouches_for_nothing(void **state)
{
    struct rig *rig = *state;
    lead(rig, true);
    assert_int_equal(group_rank(rig->group)->idle_ms, rig->now_ms);
    rig_run(rig, 600);
    assert_int_equal(rig->yields, 1);
    assert_int_equal(group_progress_ms(rig->group), TIME_LONG_AGO);
}

static void progress_ends_at_the_oldest_tuple_that_is_owed(void **state)
{
    struct rig *rig = *state;
    struct replay_source source = {.stream = &(struct stream){.behind_ms = 3000}};
    struct feed_liveness *liveness = lead(rig, false);
    LIST_INSERT_HEAD(&liveness->progress.sources, &source, link);
    rig_run(rig, 200);
    /* It was taken at the last beat. */
    assert_in_range(group_progress_ms(rig->group) + 3000, rig->now_ms - 200, rig->now_ms);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_starved_leader_yields_after_two_timeouts_unless_it_holds_input),
        RIG_TEST(a_leader_without_a_stream_is_idle_from_the_start_and_vouches_for_nothing),
        RIG_TEST(progress_ends_at_the_oldest_tuple_that_is_owed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
