/* A node's connection. It keeps the deadlines and pauses of store/store.c, and drives the elector
 * as node/node.c does. */
#include "world/world.h"

#define FIRST_PAUSE_MS 50
#define LONGEST_PAUSE_MS 2000
#define CONNECT_TIMEOUT_MIN_MS 3000
#define CONNECT_ROUND_TRIPS 3

enum reach link_reach(const struct host *host)
{
    const struct world *world = host->world;
    if (world->now_ms < host->cut.until_ms)
        return host->cut.reach;
    return world->now_ms < world->database.outage.until_ms ? world->database.outage.reach
                                                           : REACH_OPEN;
}

int64_t link_delay_ms(struct host *host)
{
    struct world *world = host->world;
    if (world->now_ms >= host->flaky_until_ms || world_chance(world, 40))
        return world_draw(world, 0, world->plan.latency_ms);
    if (world_chance(world, 15))
        return TIME_NEVER;
    int64_t most_ms = world_chance(world, 75) ? host->lease_ms / 4 : 2 * host->lease_ms;
    int64_t delay_ms = world_draw(world, 0, most_ms);
    world->trouble_until_ms = time_max(world->trouble_until_ms, world->now_ms + delay_ms);
    return delay_ms;
}

/* When a wait that begins now is over. */
static int64_t after(const struct host *host, int64_t wait_ms)
{
    return host_true_ms(host, host_local_ms(host) + wait_ms);
}

static int64_t jitter(struct host *host, int64_t wait_ms)
{
    return world_draw(host->world, wait_ms - wait_ms / 2, wait_ms);
}

void link_open(struct host *host)
{
    host->link =
        (struct link){.arrival_ms = TIME_NEVER, .notices_ms = TIME_NEVER, .dialed_ms = TIME_NEVER};
}

static void disconnect(struct host *host, const char *why)
{
    struct link before = host->link;
    TRACE(host->world, host, "has no connection: %s", why);
    link_open(host);
    host->link.hurry_ms = before.hurry_ms;
    host->link.retry_ms = after(host, jitter(host, before.pause_ms));
    host->link.pause_ms =
        time_max(FIRST_PAUSE_MS,
                 time_min(2 * before.pause_ms, time_min(host->lease_ms / 2, LONGEST_PAUSE_MS)));
    elector_on_failure(host->elector, host_local_ms(host));
}

static void read_notice(struct host *host, struct unread_notice *unread)
{
    if (unread->came)
        elector_on_notice(
            host->elector,
            &(struct notice){.version = unread->version, .node_count = unread->node_count},
            host_local_ms(host));
    *unread = (struct unread_notice){0};
}

static int64_t next_attempt_ms(const struct host *host)
{
    const struct link *link = &host->link;
    int64_t at_ms = link->dialed_ms != TIME_NEVER ? TIME_NEVER : link->retry_ms;
    int64_t hurry_ms =
        time_max(link->hurry_ms, host_true_ms(host, elector_hurry_from_ms(host->elector)));
    bool hurries = hurry_ms < host_true_ms(host, elector_hurry_until_ms(host->elector));
    return hurries ? time_min(at_ms, hurry_ms) : at_ms;
}

/* Of attempts that run side by side, the first to end decides. */
static void dial(struct host *host)
{
    struct world *world = host->world;
    struct link *link = &host->link;
    enum reach reach = link_reach(host);
    int64_t ends_ms = after(host, time_max(host->lease_ms, CONNECT_TIMEOUT_MIN_MS));
    int64_t round_trip_ms = world_draw(world, 1, 2 * world->plan.latency_ms);
    if (reach != REACH_SILENT)
        ends_ms = world->now_ms + round_trip_ms * (reach == REACH_OPEN ? CONNECT_ROUND_TRIPS : 1);
    if (ends_ms < link->dialed_ms) {
        link->dialed_ms = ends_ms;
        link->dial_succeeds = reach == REACH_OPEN;
    }
    link->hurry_ms = after(host, jitter(host, host->lease_ms / 20));
}

static void connect_link(struct host *host)
{
    struct world *world = host->world;
    struct link *link = &host->link;
    if (world->now_ms >= next_attempt_ms(host))
        dial(host);
    if (world->now_ms < link->dialed_ms)
        return;
    if (!link->dial_succeeds || link_reach(host) != REACH_OPEN) {
        disconnect(host, "cannot connect");
        return;
    }
    TRACE(world, host, "is connected");
    link->dialed_ms = TIME_NEVER;
    link->connection = ++world->connections;
    link->connected_ms = world->now_ms;
    elector_set_notified(host->elector, host->listens);
}

static void take_arrival(struct host *host)
{
    struct world *world = host->world;
    struct link *link = &host->link;
    link->arrival_ms = TIME_NEVER;
    link->calling = false;
    if (link->arrival == ARRIVAL_RESET) {
        disconnect(host, "reset");
    } else if (link->arrival == ARRIVAL_BUSY) {
        TRACE(world, host, "waited too long for a lock");
        elector_on_busy(host->elector, host_local_ms(host));
    } else {
        TRACE(world, host, "has the reply");
        link->pause_ms = 0;
        elector_on_reply(host->elector, &world->storage->answers[host - world->hosts].reply,
                         host_local_ms(host));
    }
}

void link_receive(struct host *host)
{
    struct link *link = &host->link;
    int64_t now_ms = host->world->now_ms;
    if (now_ms >= link->arrival_ms)
        take_arrival(host);
    else if (link->calling && now_ms >= link->deadline_ms)
        disconnect(host, "no answer in time");
    if (link->connection == 0)
        connect_link(host);
    if (now_ms < link->notices_ms)
        return;
    read_notice(host, &link->work);
    read_notice(host, &link->change);
    link->notices_ms = TIME_NEVER;
}

void link_send(struct host *host)
{
    struct world *world = host->world;
    struct link *link = &host->link;
    if (link->connection == 0 || link->calling)
        return;
    const struct call *call = elector_next_call(host->elector, host_local_ms(host));
    if (!call)
        return;
    link->calling = true;
    link->deadline_ms = after(host, elector_call_timeout_ms(host->elector));
    if (link_reach(host) == REACH_REFUSED)
        link_deliver(host, ARRIVAL_RESET, 1);
    bool open = link_reach(host) == REACH_OPEN;
    if (call->kind == CALL_BEAT)
        outages_on_beat(host, call);
    if (!open)
        return;
    struct request request = {.call = *call};
    int64_t delay_ms = link_delay_ms(host);
    database_post(host, &request, link->connection, delay_ms);
    if (world->now_ms >= host->flaky_until_ms || delay_ms == TIME_NEVER || !world_chance(world, 30))
        return;
    int64_t again_ms = link_delay_ms(host);
    if (again_ms == TIME_NEVER)
        return;
    again_ms += delay_ms + 1;
    database_post(host, &request, 0, again_ms);
    world->trouble_until_ms = time_max(world->trouble_until_ms, world->now_ms + again_ms);
}

int64_t link_wake_ms(const struct host *host)
{
    const struct link *link = &host->link;
    if (link->connection == 0)
        return time_min(next_attempt_ms(host), link->dialed_ms);
    return time_min(time_min(link->arrival_ms, link->notices_ms),
                    link->calling ? link->deadline_ms : TIME_NEVER);
}

void link_deliver(struct host *host, enum arrival arrival, int64_t after_ms)
{
    struct link *link = &host->link;
    bool is_reset = link->arrival_ms != TIME_NEVER && link->arrival == ARRIVAL_RESET;
    if (link->connection == 0 || is_reset || after_ms >= TIME_NEVER)
        return;
    link->arrival = arrival;
    link->arrival_ms = host->world->now_ms + after_ms;
    host_wake(host, link->arrival_ms);
}

void link_notify(struct host *host, const struct notice *notice)
{
    struct link *link = &host->link;
    if (link->connection == 0 || !host->listens || link_reach(host) != REACH_OPEN)
        return;
    int64_t delay_ms = link_delay_ms(host);
    if (delay_ms == TIME_NEVER)
        return;
    /* Those that arrive together count as one. */
    struct unread_notice *unread = notice->version == 0 ? &link->work : &link->change;
    bool concerned = unread->came && unread->node_count == 0;
    for (size_t i = 0; i < notice->concerned_count; i++)
        concerned |= notice->concerned[i] == elector_session(host->elector);
    *unread = (struct unread_notice){true, time_max(unread->version, notice->version),
                                     concerned ? 0 : notice->node_count};
    link->notices_ms = time_min(link->notices_ms, host->world->now_ms + delay_ms);
    host_wake(host, link->notices_ms);
}
