/* Everything that goes wrong, or that an operator does. */
#include "base/check.h"
#include "election/fitness.h"
#include "world/world.h"

struct blow {
    struct world *world;
    struct host *host; /* it has a process */
    size_t place;      /* of a group */
    int64_t for_ms;
    bool calm; /* all was well until now, so the promises about time apply */
};

/* The fault's end. */
static int64_t last(const struct blow *blow)
{
    struct world *world = blow->world;
    int64_t until_ms = world->now_ms + blow->for_ms;
    world->trouble_until_ms = time_max(world->trouble_until_ms, until_ms);
    return until_ms;
}

static void expect_takeover_if_long(const struct blow *blow)
{
    if (blow->calm && blow->for_ms > blow->host->lease_ms * 13 / 10)
        promises_expect_takeover(blow->host);
}

static void lose_power(const struct blow *blow)
{
    if (blow->calm)
        promises_expect_takeover(blow->host);
    delivery_excuse(blow->world, 0);
    traffic_excuse_tail(blow->world);
    host_end(blow->host, last(blow));
}

static void kill_node(const struct blow *blow)
{
    struct host *host = blow->host;
    struct request request = {
        .kind = REQUEST_END_SESSION,
        .call = {.session = elector_session(host->elector), .reason = "crashed"}};
    /* The warden's call on the node's own connection, unless that is encrypted. */
    struct request inherited = {.kind = REQUEST_CALL,
                                .call = {.kind = CALL_CLOSE_SESSION,
                                         .target = elector_session(host->elector),
                                         .server = elector_server(host->elector),
                                         .lease_ms = elector_lease_ms(host->elector),
                                         .reason = "crashed",
                                         .brief = true}};
    if (link_reach(host) == REACH_OPEN) {
        if (inherited.call.target != 0 && world_chance(blow->world, 50))
            database_post(host, &inherited, 0, link_delay_ms(host));
        database_post(host, &request, 0, link_delay_ms(host));
    }
    lose_power(blow);
}

static void stop_node(const struct blow *blow)
{
    host_shut_down(blow->host);
}

static void freeze(const struct blow *blow)
{
    expect_takeover_if_long(blow);
    blow->host->frozen_until_ms = time_max(blow->host->frozen_until_ms, last(blow));
    host_wake(blow->host, TIME_NEVER);
}

static void cut_link(const struct blow *blow)
{
    expect_takeover_if_long(blow);
    blow->host->cut.reach = world_chance(blow->world, 70) ? REACH_SILENT : REACH_REFUSED;
    blow->host->cut.until_ms = last(blow);
}

static void garble_link(const struct blow *blow)
{
    blow->host->flaky_until_ms = last(blow);
}

static void garble_all_links(const struct blow *blow)
{
    FOR_HOSTS(host, blow->world)
    host->flaky_until_ms = last(blow);
}

static void blip(const struct blow *blow)
{
    struct world *world = blow->world;
    /* A third of a lease on the fastest clock. */
    int64_t most_ms = world->plan.shortest_lease_ms * 32 / 100;
    if (blow->calm)
        promises_expect_no_change(world);
    if (world_chance(world, 30))
        database_restart(world, false);
    database_go_down(world, world_chance(world, 50) ? most_ms : world_draw(world, 0, most_ms));
}

static void restart_database(const struct blow *blow)
{
    database_restart(blow->world, false);
    database_go_down(blow->world, blow->for_ms);
}

static void operate(const struct blow *blow, struct request request)
{
    if (blow->world->now_ms >= blow->world->database.outage.until_ms)
        database_operate(blow->world, request);
}

static void hand_over(const struct blow *blow)
{
    struct world *world = blow->world;
    struct request request = {.kind = REQUEST_HANDOVER, .group = group_names[blow->place]};
    if (world_chance(world, 30))
        request.node = blow->host->name;
    operate(blow, request);
}

/* Often with a handover among the commits that will be lost. */
static void lag_replica(const struct blow *blow)
{
    struct world *world = blow->world;
    if (world->database.failover_ms != TIME_NEVER)
        return;
    database_plan_failover(world, last(blow), world_draw(world, 0, world->plan.lease_ms / 4));
    if (world_chance(world, 50))
        hand_over(blow);
}

static void restore_backup(const struct blow *blow)
{
    if (database_restart(blow->world, true))
        database_go_down(blow->world, blow->for_ms / 4);
    else
        database_back_up(blow->world);
}

static void step_clock(const struct blow *blow)
{
    struct world *world = blow->world;
    int64_t by_ms = world_chance(world, 25) ? 3600000 : blow->for_ms;
    database_step_clock(world, world_chance(world, 50) ? by_ms : -by_ms);
    TRACE(world, NULL, "the server's clock shows %" PRId64,
          world->now_ms + world->database.wall_offset_ms);
}

static void hold_lock(const struct blow *blow)
{
    blow->world->database.locked_until_ms = last(blow);
}

static void hold_fence(const struct blow *blow)
{
    blow->world->database.fenced = group_names[blow->place];
    blow->world->database.fenced_until_ms = last(blow);
}

static void drain(const struct blow *blow)
{
    struct world *world = blow->world;
    enum request_kind kind = world_chance(world, 60) ? REQUEST_DRAIN : REQUEST_UNDRAIN;
    operate(blow, (struct request){.kind = kind, .node = blow->host->name});
}

static void pin(const struct blow *blow)
{
    struct world *world = blow->world;
    struct request request = {.kind = world_chance(world, 70) ? REQUEST_PIN : REQUEST_UNPIN,
                              .group = group_names[blow->place]};
    if (world_chance(world, 70))
        request.node = blow->host->name;
    if (world_chance(world, 50))
        request.for_ms = last(blow) - world->now_ms;
    operate(blow, request);
}

static void rebalance(const struct blow *blow)
{
    operate(blow, (struct request){.kind = REQUEST_REBALANCE, .cause = "priority"});
    operate(blow, (struct request){.kind = REQUEST_REBALANCE, .cause = "spread"});
}

static void take_database_away(const struct blow *blow)
{
    database_go_down(blow->world, blow->for_ms);
}

static void fail_work(const struct blow *blow)
{
    struct work *work = &blow->host->works[blow->place];
    work->exits_ms = time_min(work->exits_ms, blow->world->now_ms);
    host_wake(blow->host, blow->world->now_ms);
}

static void fail_health(const struct blow *blow)
{
    blow->world->failures += host_leads(blow->host, blow->place);
    group_note_unhealthy(blow->host->works[blow->place].group, "no answer");
    host_wake(blow->host, blow->world->now_ms);
}

static void fail_lead_if(const struct blow *blow)
{
    struct work *work = &blow->host->works[blow->place];
    group_set_eligible(work->group, false, "no answer");
    work->eligible_ms = last(blow) + 1;
    host_wake(blow->host, blow->world->now_ms);
}

static void leave_group(const struct blow *blow)
{
    struct work *work = &blow->host->works[blow->place];
    group_leave(work->group);
    work->rejoin_ms = last(blow);
    host_wake(blow->host, blow->world->now_ms);
}

/* It is refused while the group has candidates, and then they all leave, for a later try. */
static void forget(const struct blow *blow)
{
    operate(blow, (struct request){.kind = REQUEST_FORGET, .group = group_names[blow->place]});
    struct blow each = *blow;
    FOR_HOSTS(host, blow->world)
    {
        each.host = host;
        if (host->elector)
            leave_group(&each);
    }
}

static void stall_feed(const struct blow *blow)
{
    blow->host->feed_stalled_until_ms = last(blow);
}

static void stall_sink(const struct blow *blow)
{
    blow->host->sink.stalled_until_ms = last(blow);
}

static void slow_consumers(const struct blow *blow)
{
    struct blow longer = *blow;
    longer.for_ms *= 2;
    blow->host->sink.slow_until_ms = blow->world->tail.consumer.slow_until_ms = last(&longer);
}

/* The chosen host goes last. As the docs ask, each waits until the one before has been back for a
 * period, if that one closed promptly. */
static void restart_in_turn(const struct blow *blow)
{
    struct world *world = blow->world;
    size_t count = world->plan.host_count;
    struct blow turn = *blow;
    for (size_t i = 0; i < count; i++) {
        struct host *host = &world->hosts[((size_t)(blow->host - world->hosts) + 1 + i) % count];
        turn.for_ms = (int64_t)i * (world->plan.lease_ms + world->plan.stream.period_ms);
        host->stop_ms = last(&turn);
        host_wake(host, host->stop_ms);
    }
    if (world_chance(world, 50))
        slow_consumers(&turn);
}

static void break_tail(const struct blow *blow)
{
    struct world *world = blow->world;
    bool breaks = world->tail.host && world_chance(world, 50);
    if (breaks)
        traffic_drop_tail(world);
    /* Without a key, the promise needs it back on the same leader within a period. */
    world->tail.consumer.stalled_until_ms = !breaks || world->plan.tail_has_key ? last(blow) : 0;
}

/* Longer than `ride-out` in a quarter of the cases. */
static int64_t draw_outage_ms(struct world *world)
{
    return world_draw(world, 0, (world->plan.ride_out_ms + world->plan.lease_ms) * 5 / 4);
}

static void stop_database(const struct blow *blow)
{
    outages_stop_database(blow->host, draw_outage_ms(blow->world), blow->calm);
}

static void split_network(const struct blow *blow)
{
    outages_split(blow->host, 2 * draw_outage_ms(blow->world));
}

static void cut_between_nodes(const struct blow *blow)
{
    outages_cut_between(blow->host, draw_outage_ms(blow->world));
}

static void garble_messages(const struct blow *blow)
{
    struct blow longer = *blow;
    longer.for_ms = draw_outage_ms(blow->world);
    blow->host->garbled_until_ms = last(&longer);
}

static void cut_at_change(const struct blow *blow)
{
    blow->host->cut_at_change_ms = draw_outage_ms(blow->world);
}

static void lose_grant(const struct blow *blow)
{
    outages_begin_lost_grant(blow->host);
}

struct fault {
    const char *name;
    void (*strike)(const struct blow *blow);
};

/* Where nodes have `ride-out`, a third of the faults are of these kinds. A calm cluster meets them
 * more often, since only there do they run their course, and the first has a promise to keep. */
static const struct fault outages[] = {
    {"long outage of the database", stop_database},
    {"some nodes are cut off together", split_network},
    {"cut link between two nodes", cut_between_nodes},
    {"lost, late and repeated confirmations", garble_messages},
    {"a cut at the next change of witnesses", cut_at_change},
    {"a failover will lose its grant, and cut it off", lose_grant},
};

/* Those that need a stream come last. */
#define STREAM_FAULTS 5
static const struct fault faults[] = {
    {"power loss", lose_power},
    {"kill -9", kill_node},
    {"SIGTERM", stop_node},
    {"freeze", freeze},
    {"cut link", cut_link},
    {"lost, late and repeated messages", garble_link},
    {"the same for all nodes", garble_all_links},
    {"database blip", blip},
    {"database outage", take_database_away},
    {"database restart", restart_database},
    {"a replica stops following, and will be promoted", lag_replica},
    {"a backup is restored, or taken", restore_backup},
    {"step of the server's clock", step_clock},
    {"the path's lock is held", hold_lock},
    {"long fenced transaction", hold_fence},
    {"handover", hand_over},
    {"drain or undrain", drain},
    {"pin or unpin", pin},
    {"rebalance", rebalance},
    {"forget", forget},
    {"the work fails", fail_work},
    {"health fails", fail_health},
    {"lead-if fails", fail_lead_if},
    {"leaves the group", leave_group},
    {"stalled feed", stall_feed},
    {"stalled sink", stall_sink},
    {"slow sink and tail", slow_consumers},
    {"rolling restart", restart_in_turn},
    {"stalled or reconnecting tail", break_tail},
};

static const struct fault *choose_fault(struct world *world, bool calm)
{
    if (world->plan.ride_out_ms > 0 && calm && world_chance(world, 30))
        return &outages[0];
    if (world->plan.ride_out_ms > 0 && world_chance(world, calm ? 60 : 33))
        return &outages[random_below(&world->random, COUNT_OF(outages))];
    size_t count = COUNT_OF(faults) - (world->plan.streams ? 0 : STREAM_FAULTS);
    uint64_t in_use = world->plan.faults & ((UINT64_C(1) << count) - 1);
    size_t kind = 0;
    do
        kind = random_below(&world->random, count);
    while (in_use != 0 && (in_use >> kind & 1U) == 0);
    return &faults[kind];
}

/* Faults that are spaced out wait for the promises about the last one to be met. */
static bool plan_next(struct world *world, bool calm)
{
    const struct plan *plan = &world->plan;
    if (plan->fault_every_ms > 0) {
        world->fault_ms += world_draw(world, 0, plan->fault_every_ms);
        return true;
    }
    world->fault_ms +=
        world_draw(world, 1, plan->lease_ms / 4) + (calm ? plan->lease_ms * 3 / 2 : 0);
    return calm;
}

void faults_inject(struct world *world)
{
    const struct plan *plan = &world->plan;
    struct blow blow = {.world = world, .calm = promises_is_calm(world)};
    if (!plan_next(world, blow.calm))
        return;
    blow.place = random_below(&world->random, plan->group_count);
    blow.host = world->records[blow.place].leader;
    if (!blow.host || world_chance(world, 40))
        blow.host = &world->hosts[random_below(&world->random, plan->host_count)];
    if (!blow.host->elector)
        return;
    blow.for_ms = world_draw(world, 0, plan->lease_ms * (world_chance(world, 50) ? 2 : 5) / 2);
    const struct fault *fault = choose_fault(world, blow.calm);
    TRACE(world, blow.host, "FAULT: %s (%s, %" PRId64 " ms)", fault->name, group_names[blow.place],
          blow.for_ms);
    world->tally->of[COUNT_FAULTS]++;
    world->trouble_until_ms = time_max(world->trouble_until_ms, world->now_ms);
    promises_expect_nothing(world);
    fault->strike(&blow);
}

/* Those under way run their course. */
void faults_end(struct world *world)
{
    TRACE(world, NULL, "no more faults");
    world->lost_grant.at_ms = TIME_NEVER;
    FOR_HOSTS(host, world)
    host->cut_at_change_ms = 0;
    world->database.failover_ms = TIME_NEVER;
    const struct model *model = &world->storage->model;
    const char *const *drains = model->drains;
    bool restricted = drains[0] != NULL;
    for (size_t i = 0; i < model->group_count; i++)
        restricted |= model->groups[i].pinned_to != NULL;
    /* Undoing a drain or a pin lets rebalancing move groups, whatever else was promised. */
    if (restricted && world->plan.rebalance_after_ms != 0)
        promises_expect_nothing(world);
    while (drains[0])
        database_operate(world, (struct request){.kind = REQUEST_UNDRAIN, .node = drains[0]});
    for (size_t place = 0; place < world->plan.group_count; place++)
        database_operate(world,
                         (struct request){.kind = REQUEST_UNPIN, .group = group_names[place]});
}
