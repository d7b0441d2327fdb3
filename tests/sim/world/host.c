/* A node's process: its clock, its event loop, and its singleton work. */
#include "base/check.h"
#include "election/fitness.h"
#include "world/world.h"

int64_t host_local_ms(const struct host *host)
{
    return host->boot_local_ms + host->world->now_ms * host->rate / RATE_ONE;
}

/* The first moment at which the host's clock shows `local_ms`. */
int64_t host_true_ms(const struct host *host, int64_t local_ms)
{
    if (local_ms >= TIME_NEVER / RATE_ONE)
        return TIME_NEVER;
    int64_t since_ms = time_max(local_ms - host->boot_local_ms, 0);
    return (since_ms * RATE_ONE + host->rate - 1) / host->rate;
}

/* What the node would answer, even if it were thawed at this moment. */
bool host_leads(const struct host *host, size_t place)
{
    return host->elector && group_leads(host->works[place].group, host_local_ms(host));
}

void host_wake(struct host *host, int64_t at_ms)
{
    if (host->elector)
        host->wake_ms = time_max(time_min(host->wake_ms, at_ms), host->frozen_until_ms);
}

static int64_t work_ends_ms(const struct work *work)
{
    return time_min(work->exits_ms, work->killed_ms);
}

bool work_is_running(const struct work *work)
{
    return work->host && work->host->world->now_ms < work_ends_ms(work);
}

static void tell_warden(struct work *work)
{
    work->killed_ms = host_true_ms(work->host, group_kill_at_ms(work->group));
}

static void on_start(void *user, int64_t epoch)
{
    struct work *work = user;
    if (work_is_running(work))
        world_fail(work->host->world, "one leader: %c starts the work of %s twice",
                   work->host->label, group_names[work->place]);
    work->open = true;
    work->stopping = false;
    work->epoch = epoch;
    work->exits_ms = TIME_NEVER;
    tell_warden(work);
}

static void on_stop(void *user)
{
    struct work *work = user;
    struct world *world = work->host->world;
    work->stopping = true;
    int64_t takes_ms = world_chance(world, 30) ? 0 : world_draw(world, 0, world->plan.close_ms);
    work->exits_ms = time_min(work->exits_ms, world->now_ms + takes_ms);
}

static const struct service_ops work_ops = {.kind = "process", .start = on_start, .stop = on_stop};

static void reap(struct work *work)
{
    struct world *world = work->host->world;
    if (world->now_ms >= work->rejoin_ms) {
        work->rejoin_ms = TIME_NEVER;
        group_join(work->group);
    }
    if (work->eligible_ms != 0 && world->now_ms >= work->eligible_ms) {
        work->eligible_ms = 0;
        group_set_eligible(work->group, true, NULL);
    }
    if (!work->open || work_is_running(work))
        return;
    TRACE(world, work->host, "%s: the work %s", group_names[work->place],
          work->exits_ms <= work->killed_ms ? "has ended" : "was killed");
    work->open = false;
    world->failures += !work->stopping;
    if (work->stopping)
        service_closed(work->service);
    else
        service_failed(work->service, "exited");
}

static void on_event(void *user, const struct event *event)
{
    struct host *host = user;
    /* A leader that began to step down in order may lose its lease before it has reported. */
    if (event->kind == EVENT_SESSION_LOST && host->world->records[0].leader == host)
        traffic_excuse_tail(host->world);
    if (event->kind == EVENT_SESSION_LOST)
        TRACE(host->world, host, "lost its session: %s", event->text);
    if (event->kind == EVENT_SESSION_OPENED)
        host->named.count = 0;
    if (event->kind != EVENT_STATE)
        return;
    TRACE(host->world, host, "%s: %s (%s), epoch %" PRId64, group_name(event->group),
          group_state_name(event->to), event->text, event->epoch);
    promises_on_state(host, event);
}

static void start(struct host *host)
{
    struct world *world = host->world;
    struct elector_config config = {
        .id = host->name, .lease_ms = host->lease_ms, .wall_ms = clock_now_ms};
    config.url = messages_url(host);
    config.ride_out_ms = host->ride_out_ms;
    config.seed = random_next(&world->random);
    config.observe_all = world_chance(world, 50);
    TRACE(world, host, "starts");
    struct error error;
    host->elector = check_alloc(elector_new(&config, host_local_ms(host), &error));
    host->listener = (struct listener){.on_event = on_event, .user = host};
    elector_listen(host->elector, &host->listener);
    host->shutting_down = false;
    host->logged_loss = false;
    host->message_count = 0;
    host->timer_ms = TIME_NEVER;
    link_open(host);

    for (size_t place = 0; place < world->plan.group_count; place++) {
        struct work *work = &host->works[place];
        *work = (struct work){.host = host, .place = place, .rejoin_ms = TIME_NEVER};
        work->group = check_alloc(elector_group(host->elector, group_names[place], &error));
        work->service = check_alloc(service_add(work->group, "work", &work_ops, work, &error));
        struct group_options options = {.priority = host->priority,
                                        .rebalance_after_ms = world->plan.rebalance_after_ms};
        CHECK(group_configure(work->group, &options, &error));
    }
    if (world->plan.streams)
        traffic_open(host);
}

void host_shut_down(struct host *host)
{
    host->shutting_down = true;
    elector_shut_down(host->elector);
    host_wake(host, host->world->now_ms);
}

/* The process is gone, and its work with it. */
void host_end(struct host *host, int64_t restart_ms)
{
    host->wake_ms = restart_ms;
    if (!host->elector)
        return;
    platform_enter(host);
    traffic_close(host);
    elector_free(host->elector);
    host->elector = NULL;
    host->link.connection = 0;
    host->frozen_until_ms = 0;
    host->wake_ms = restart_ms;
    for (size_t place = 0; place < host->world->plan.group_count; place++)
        host->works[place].killed_ms = 0;
}

static int64_t find_wake_ms(const struct host *host)
{
    bool can_call = host->link.connection != 0 && !host->link.calling;
    int64_t at_ms = host_true_ms(host, elector_wake_at_ms(host->elector, can_call));
    at_ms = time_min(at_ms, time_min(link_wake_ms(host), host->timer_ms));
    at_ms = time_min(at_ms, time_min(host->stop_ms, messages_wake_ms(host)));
    for (size_t place = 0; place < host->world->plan.group_count; place++) {
        const struct work *work = &host->works[place];
        at_ms = time_min(at_ms, work->rejoin_ms);
        if (work->eligible_ms != 0)
            at_ms = time_min(at_ms, work->eligible_ms);
        if (work->open)
            at_ms = time_min(at_ms, work_ends_ms(work));
    }
    return host->feeds ? time_min(at_ms, traffic_wake_ms(host)) : at_ms;
}

void host_step(struct host *host)
{
    struct world *world = host->world;
    platform_enter(host);
    if (!host->elector)
        start(host);
    if (world->now_ms >= host->stop_ms) {
        TRACE(world, host, "gets SIGTERM in its turn");
        host->stop_ms = TIME_NEVER;
        host_shut_down(host);
    }
    if (host->feeds)
        promises_on_input_lag(host);
    /* An event loop may serve its sockets before or after its timers. */
    bool traffic_first = host->feeds && world_chance(world, 50);
    if (traffic_first)
        traffic_step(host);
    if (world->now_ms >= host->timer_ms) {
        host->timer_ms = TIME_NEVER;
        host->on_timer(host->timer);
    }
    for (size_t place = 0; place < world->plan.group_count; place++)
        reap(&host->works[place]);

    link_receive(host);
    messages_receive(host);
    elector_step(host->elector, host_local_ms(host));
    link_send(host);
    messages_send(host);

    for (size_t place = 0; place < world->plan.group_count; place++)
        if (work_is_running(&host->works[place]) &&
            group_kill_at_ms(host->works[place].group) != TIME_LONG_AGO)
            tell_warden(&host->works[place]);
    if (host->feeds && !traffic_first)
        traffic_step(host);
    promises_after_step(host);
    host->wake_ms = find_wake_ms(host);
    if (elector_is_done(host->elector)) {
        bool good = !host->feeds || feeds_conclude(host->feeds, NULL);
        TRACE(world, host, "exits with %d", !good);
        delivery_on_exit(host, good);
        host_end(host, world->now_ms + world_draw(world, 0, world->plan.lease_ms));
    }
}
