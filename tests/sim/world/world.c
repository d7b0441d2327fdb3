/* The course of a run: faults, then none, then everything must be well again. */
#include "world/world.h"

#include <stdarg.h>

#include "base/limits.h"

#define STEPS_AT_ONE_MOMENT 2000
/* A connection attempt and a call that were both begun just before the faults ended. */
#define LAST_HANG_MS 12000

const char *const group_names[GROUPS] = {"red", "green", "blue"};

void world_trace_prefix(const struct world *world, const struct host *host)
{
    fprintf(world->trace, "%7" PRId64 " %c  ", world->now_ms, host ? host->label : '-');
}

void world_trace(const struct world *world, const struct host *host, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    world_trace_prefix(world, host);
    vfprintf(world->trace, format, arguments);
    fputc('\n', world->trace);
    va_end(arguments);
}

void world_fail(struct world *world, const char *format, ...)
{
    if (world->violation[0] != '\0')
        return;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(world->violation, sizeof world->violation, format, arguments);
    va_end(arguments);
    TRACE(world, NULL, "BROKEN: %s", world->violation);
    world->trace = NULL;
}

/* Does the next thing, unless that is due after `until_ms`. */
static bool step(struct world *world, int64_t until_ms)
{
    struct host *next = NULL;
    int64_t at_ms = database_wake_ms(world);
    FOR_HOSTS(host, world)
    {
        if (host->wake_ms < at_ms) {
            at_ms = host->wake_ms;
            next = host;
        }
    }
    world->now_ms = time_max(world->now_ms, time_min(at_ms, until_ms));
    promises_check_time(world);
    if (at_ms > until_ms || world->violation[0] != '\0')
        return false;
    world->tally->of[COUNT_STEPS]++;
    if (next)
        host_step(next);
    else
        database_step(world);
    return true;
}

static void run_until(struct world *world, int64_t until_ms)
{
    int64_t moment_ms = world->now_ms;
    for (int steps = 0; step(world, until_ms); steps++) {
        if (world->now_ms != moment_ms)
            steps = 0;
        moment_ms = world->now_ms;
        if (steps == STEPS_AT_ONE_MOMENT)
            world_fail(world, "recovery: a node is busy without end");
    }
}

static bool has_recovered(struct world *world, int64_t key)
{
    const struct plan *plan = &world->plan;
    FOR_HOSTS(host, world)
    {
        if (!host->elector)
            return false;
    }
    for (size_t place = 0; place < plan->group_count; place++) {
        const struct host *leader = world->records[place].leader;
        if (!leader || !host_leads(leader, place) || !work_is_running(&leader->works[place]))
            return false;
    }
    return promises_is_calm(world) && (!plan->has_tail || world->tail.key > key) &&
           (!plan->has_sinks || world->sunk_key > key);
}

static void require_recovery(struct world *world)
{
    const struct plan *plan = &world->plan;
    int64_t backoff_ms =
        time_min(INT64_C(250) << time_min(world->failures, 8), LIMIT_BACKOFF_MAX_MS);
    int64_t by_ms = time_max(world->now_ms, world->trouble_until_ms) + plan->close_ms +
                    time_min(LAST_HANG_MS, 5000 + plan->lease_ms) + 2 * backoff_ms +
                    4 * plan->lease_ms;
    if (plan->ride_out_ms > 0) /* the long lease, the path's quiet period, and new witnesses */
        by_ms += plan->ride_out_ms * 6 / 5 + 4 * plan->lease_ms;
    int64_t key = world->now_ms / plan->tuple_every_ms;
    while (world->violation[0] == '\0' && !has_recovered(world, key)) {
        if (world->now_ms >= by_ms + placement_settles_in_ms(world))
            world_fail(world, "recovery: all is not well, long after the last fault");
        run_until(world, world->now_ms + plan->lease_ms / 4);
    }
}

/* Once placement has settled, nothing moves. */
static void require_rest(struct world *world)
{
    int64_t leaderships = world->leaderships;
    run_until(world,
              world->now_ms + 2 * world->plan.rebalance_after_ms + world->plan.lease_ms + 2000);
    if (world->leaderships != leaderships || !promises_is_calm(world))
        world_fail(world, "placement: groups still move, long after the last fault");
    world->tally->of[COUNT_SETTLED]++;
}

bool world_run(struct world *world, uint64_t seed, FILE *trace)
{
    *world = (struct world){
        .random = {seed}, .tally = world->tally, .storage = world->storage, .trace = trace};
    world->random.state = random_next(&world->random);
    plan_draw(world);
    database_open(world);
    promises_expect_nothing(world);

    while (world->violation[0] == '\0' && world->fault_ms < world->plan.faults_until_ms) {
        run_until(world, world->fault_ms);
        if (world->violation[0] == '\0')
            faults_inject(world);
    }
    if (world->violation[0] == '\0') {
        run_until(world, world->fault_ms);
        faults_end(world);
        require_recovery(world);
        if (world->plan.rebalance_after_ms != 0)
            require_rest(world);
        /* A node that has only just reconnected needs a moment to tell. */
        run_until(world,
                  world->now_ms + (world->handed_over.untold_key ? world->plan.lease_ms : 0));
        delivery_check(world);
    }

    world->trace = NULL;
    FOR_HOSTS(host, world)
    host_end(host, TIME_NEVER);
    return world->violation[0] == '\0';
}
