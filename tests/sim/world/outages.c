/* Long outages of the database, and partitions between nodes. */
#include "world/world.h"

static int64_t until(struct world *world, int64_t for_ms)
{
    world->trouble_until_ms = time_max(world->trouble_until_ms, world->now_ms + for_ms);
    return world->now_ms + for_ms;
}

/* It comes back as a process that has never seen the database. */
static void replace_bystander(struct host *host, int64_t within_ms)
{
    struct world *world = host->world;
    delivery_excuse(world, 0);
    traffic_excuse_tail(world);
    host_end(host, until(world, world_draw(world, 1, within_ms + 1)));
}

/* The same server comes back, or a restarted one, or a replica that lacks the last commits. */
void outages_stop_database(struct host *host, int64_t for_ms, bool calm)
{
    struct world *world = host->world;
    bool lags = world->database.failover_ms == TIME_NEVER && world_chance(world, 30);
    int64_t lag_ms = lags ? world_draw(world, 0, world->plan.lease_ms) : 0;
    if (calm)
        riding_expect(world, lag_ms + for_ms);
    bool slow = world_chance(world, 30);
    FOR_HOSTS(each, world)
    {
        if (slow)
            each->slow_until_ms = until(world, lag_ms + for_ms);
        if (each->ride_out_ms == 0 && each->elector && world_chance(world, 30))
            replace_bystander(each, lag_ms + for_ms);
    }
    if (lags) {
        database_plan_failover(world, until(world, lag_ms), for_ms);
        return;
    }
    if (world_chance(world, 50))
        database_restart(world, false);
    database_go_down(world, for_ms);
}

/* A set of hosts, a bit for each. Often it is `host` and just the witnesses that let it ride. */
static unsigned draw_side(struct host *host)
{
    struct world *world = host->world;
    bool at_random = world_chance(world, 50);
    unsigned side = 0;
    FOR_HOSTS(each, world)
    {
        bool is_witness =
            each->elector && model_lists(&host->named, elector_session(each->elector));
        if (each == host || (at_random ? world_chance(world, 50) : is_witness))
            side |= 1U << (each - world->hosts);
    }
    return side;
}

/* Some hosts, `host` among them, lose the database and still reach each other. Often they lose the
 * rest too, or the database fails over meanwhile, or the rest lose it for a while as well. */
void outages_split(struct host *host, int64_t for_ms)
{
    struct world *world = host->world;
    unsigned side = draw_side(host);
    bool apart = world_chance(world, 50);
    TRACE(world, host, "hosts %x are cut off until %" PRId64 "%s", side, world->now_ms + for_ms,
          apart ? ", also from the others" : "");
    for (size_t i = 0; i < world->plan.host_count; i++) {
        if (side >> i & 1U)
            world->hosts[i].cut = (struct outage){REACH_SILENT, until(world, for_ms)};
        for (size_t j = 0; apart && j < world->plan.host_count; j++)
            if ((side >> i ^ side >> j) & 1U)
                world->hosts[i].unheard_until_ms[j] = until(world, for_ms);
    }
    if (world_chance(world, 50))
        database_restart(world, true);
    if (world_chance(world, 30))
        database_go_down(world, world_draw(world, 0, for_ms / 2));
}

/* Random faults would hardly ever line these steps up. In half of the cases the host is away when
 * the replica stops following, so that its session is lost too. */
void outages_begin_lost_grant(struct host *host)
{
    struct world *world = host->world;
    int64_t away_ms = world_chance(world, 50) ? world->plan.lease_ms / 2 : 0;
    if (away_ms > 0) {
        struct request end = {
            .kind = REQUEST_END_SESSION,
            .call = {.session = elector_session(host->elector), .reason = "crashed"}};
        database_post(host, &end, 0, 0);
        delivery_excuse(world, 0);
        host_end(host, until(world, away_ms + 1));
    }
    world->lost_grant = (struct lost_grant){LOST_AT_BACKUP, until(world, away_ms), host};
}

void outages_step_lost_grant(struct world *world)
{
    struct lost_grant *lost = &world->lost_grant;
    int64_t lease_ms = world->plan.lease_ms;
    if (lost->next == LOST_AT_BACKUP) {
        database_back_up(world);
        *lost = (struct lost_grant){LOST_AT_HANDOVER, until(world, lease_ms / 2), lost->host};
    } else if (lost->next == LOST_AT_HANDOVER) {
        if (world->now_ms >= world->database.outage.until_ms)
            database_operate(world, (struct request){.kind = REQUEST_HANDOVER,
                                                     .group = group_names[0],
                                                     .node = lost->host->name});
        *lost = (struct lost_grant){LOST_AT_FAILOVER, until(world, lease_ms / 4), lost->host};
    } else {
        lost->at_ms = TIME_NEVER;
        database_restart(world, true);
        database_go_down(world, world_draw(world, 0, lease_ms));
        int64_t for_ms = world->plan.ride_out_ms + lease_ms;
        if (world_chance(world, 40)) /* its witnesses reach the new server, and must refuse it */
            lost->host->cut = (struct outage){REACH_SILENT, until(world, for_ms)};
        else
            outages_split(lost->host, for_ms);
    }
}

/* The link to one other host fails, one way or both. */
void outages_cut_between(struct host *host, int64_t for_ms)
{
    struct world *world = host->world;
    struct host *other = &world->hosts[random_below(&world->random, world->plan.host_count)];
    int64_t ways = world_draw(world, 1, 3);
    if (ways != 1)
        host->unheard_until_ms[other - world->hosts] = until(world, for_ms);
    if (ways != 2)
        other->unheard_until_ms[host - world->hosts] = until(world, for_ms);
}

/* The worst moment for a cut is when a beat with a new list will commit and not be answered. The
 * witnesses of the old list are cut off too, so that they confirm. */
void outages_on_beat(struct host *host, const struct call *call)
{
    struct world *world = host->world;
    struct witness_list old = host->named;
    host->named = call->witnesses;
    if (host->cut_at_change_ms == 0 || old.count == 0 || old.count == host->named.count)
        return;
    TRACE(world, host, "is cut off as it changes its witnesses");
    promises_expect_nothing(world);
    FOR_HOSTS(each, world)
    {
        if (each == host || (each->elector && model_lists(&old, elector_session(each->elector))))
            each->cut = (struct outage){REACH_SILENT, until(world, host->cut_at_change_ms)};
    }
    host->cut_at_change_ms = 0;
}
