/* Each seed has its own cluster, settings and mix of faults. Leaving kinds of fault out lets the
 * others reach states that a run with all of them would rarely stay calm enough for. */
#include <string.h>

#include "base/check.h"
#include "world/world.h"

#define DRIFT 240 /* each way, so that two rates differ by just under 5% */

static void draw_stream(struct world *world)
{
    struct plan *plan = &world->plan;
    plan->streams = world_chance(world, 50);
    plan->has_sinks = plan->streams && world_chance(world, 75);
    plan->has_tail = plan->streams && (!plan->has_sinks || world_chance(world, 50));
    plan->tuple_every_ms = world_draw(world, plan->lease_ms / 8, plan->lease_ms / 3);
    if (plan->streams && world_chance(world, 50))
        plan->feed_timeout_ms = world_draw(world, plan->lease_ms / 2, plan->lease_ms);

    bool cramped = world_chance(world, 20);
    plan->padding = cramped ? 300 : 0;
    plan->stream = (struct stream_options){
        .buffer_bytes = cramped ? STREAM_BUFFER_MIN_BYTES : 1 << 20,
        .max_tuple_bytes = LINE_SIZE,
        .consumer_timeout_ms = 100 * plan->lease_ms,
    };
    plan->stream.period_ms = world_draw(world, plan->lease_ms / 10, plan->lease_ms * 3 / 2);
    plan->stream.key_order = world_chance(world, 25) ? STREAM_KEY_UNIQUE : STREAM_KEY_RISING;
    plan->tail_has_key = world_chance(world, 60);
    if ((plan->has_tail && plan->tail_has_key) || world_chance(world, 50))
        memcpy(plan->stream.key, "n", sizeof "n");
    else
        plan->stream.key_order = STREAM_KEY_RISING;
}

static void draw_host(struct world *world, struct host *host, bool mixed_leases)
{
    static const char *const names[HOSTS] = {"a", "b", "c", "d"};
    struct plan *plan = &world->plan;
    size_t place = (size_t)(host - world->hosts);
    host->world = world;
    host->label = names[place][0];
    host->name = names[world_chance(world, 5) ? 0 : place];
    host->lease_ms = plan->lease_ms;
    if (mixed_leases && place > 0)
        host->lease_ms = world_draw(world, plan->lease_ms / 2, plan->lease_ms);
    plan->shortest_lease_ms = time_min(plan->shortest_lease_ms, host->lease_ms);
    host->rate = RATE_ONE + DRIFT * world_draw(world, -1, 1);
    host->boot_local_ms = world_draw(world, 0, 1000000);
    host->listens = world_chance(world, 85);
    host->priority = world_chance(world, 20) ? 1 : 0;
    host->feed_lag_ms = world_draw(world, 0, plan->stream.period_ms * 9 / 10);
    host->stop_ms = TIME_NEVER;
    host->wake_ms = world_draw(world, 0, plan->lease_ms / 4);
    TRACE(world, host,
          "named %s, lease %" PRId64 ", clock rate %" PRId64 ", feed lag %" PRId64 "%s", host->name,
          host->lease_ms, host->rate, host->feed_lag_ms, host->listens ? "" : ", behind a pooler");
}

/* Most nodes have the same `ride-out`, and some a shorter one or none. */
static void draw_riding(struct world *world)
{
    struct plan *plan = &world->plan;
    plan->ride_out_ms = plan->lease_ms * (world_chance(world, 20) ? 13 : world_draw(world, 2, 6));
    if (world_chance(world, 20))
        plan->fault_every_ms = 0;
    plan->faults_until_ms = (plan->fault_every_ms > 0 ? 12 : 20) * plan->lease_ms;
    FOR_HOSTS(host, world)
    {
        int64_t percent = world_draw(world, 0, 99);
        host->ride_out_ms = percent < 15 ? 0 : plan->ride_out_ms / (percent < 25 ? 2 : 1);
        TRACE(world, host, "has a ride-out of %" PRId64, host->ride_out_ms);
    }
}

void plan_draw(struct world *world)
{
    static const int64_t leases_ms[] = {1000, 2000, 3000, 10000};
    struct plan *plan = &world->plan;
    bool rides = world_chance(world, 30);
    plan->host_count = (size_t)world_draw(world, 2, rides || world_chance(world, 30) ? HOSTS : 3);
    plan->group_count = (size_t)world_draw(world, 1, world_chance(world, 50) ? GROUPS : 1);
    plan->lease_ms = leases_ms[random_below(&world->random, COUNT_OF(leases_ms))];
    plan->shortest_lease_ms = plan->lease_ms;
    plan->close_ms = world_chance(world, 50) ? 5 : 2 * plan->lease_ms;
    plan->faults = random_next(&world->random);
    if (world_chance(world, 50))
        plan->faults |= random_next(&world->random);
    if (world_chance(world, 75))
        plan->fault_every_ms = world_draw(world, plan->lease_ms / 5, plan->lease_ms * 3 / 2);
    plan->faults_until_ms = 6 * plan->lease_ms;
    world->fault_ms = world_draw(world, 0, plan->lease_ms);
    if (world_chance(world, 30)) {
        plan->rebalance_after_ms = world_draw(world, plan->lease_ms / 10, plan->lease_ms / 2);
        plan->group_count = world_chance(world, 70) ? GROUPS : 1;
        TRACE(world, NULL, "rebalance-after %" PRId64, plan->rebalance_after_ms);
    }
    draw_stream(world);

    bool mixed_leases = world_chance(world, 20);
    FOR_HOSTS(host, world)
    draw_host(world, host, mixed_leases);
    if (rides)
        draw_riding(world);
    plan->latency_ms = world_draw(world, 1, plan->shortest_lease_ms / 200);
    if (plan->streams)
        TRACE(world, NULL,
              "a tuple every %" PRId64 ", key \"%s\", period %" PRId64 ", buffer %" PRId64
              ", feed-timeout %" PRId64,
              plan->tuple_every_ms, plan->stream.key, plan->stream.period_ms,
              plan->stream.buffer_bytes, plan->feed_timeout_ms);
}
