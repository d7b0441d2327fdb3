/* The server around the model: calls on their way, its wall clock, restarts and lost commits. */
#include <stddef.h>
#include <string.h>

#include "base/check.h"
#include "world/world.h"

#define FIRST_WALL_MS 100000000

void database_open(struct world *world)
{
    struct model *model = &world->storage->model;
    model_init(model);
    if (world_chance(world, 30)) {
        model->page_bytes = 160; /* one row */
        model->batch = 1;
        model->moves = 1;
    }
    if (world_chance(world, 50)) { /* so that few nodes see as little of each other as many do */
        model->few_nodes = 1;
        model->neighbours = 1;
        model->neighbours_shown = 1;
    }
    world->database.wall_offset_ms = FIRST_WALL_MS;
    world->lost_grant.at_ms = TIME_NEVER;
    world->database.failover_ms = TIME_NEVER;
}

/* The claim's texts belong to a process that may be gone when the packet arrives. */
static void copy_claim(struct packet *packet, size_t at, const struct claim *claim)
{
    struct claim *copy = &packet->claims[at];
    *copy = *claim;
    copy->detail = copy->settings = NULL;
    for (size_t place = 0; place < GROUPS; place++)
        if (strcmp(claim->name, group_names[place]) == 0)
            copy->name = group_names[place];
    const char *mark = claim->mark ? claim->mark : "";
    CHECK(strlen(mark) < MODEL_MARK_SIZE);
    memcpy(packet->marks[at], mark, strlen(mark) + 1);
}

void database_post(struct host *host, const struct request *request, int64_t connection,
                   int64_t delay_ms)
{
    struct world *world = host->world;
    if (delay_ms >= TIME_NEVER || world->database.packet_count == PACKETS)
        return;
    struct packet *packet = &world->storage->packets[world->database.packet_count++];
    packet->at_ms = world->now_ms + delay_ms;
    packet->host = host;
    packet->connection = connection;
    packet->request = *request;
    packet->request.call.id = host->name;
    packet->request.call.url = messages_url(host);
    for (size_t i = 0; i < request->call.claim_count; i++)
        copy_claim(packet, i, &request->call.claims[i]);
}

int64_t database_wake_ms(const struct world *world)
{
    int64_t at_ms = time_min(world->database.failover_ms, world->lost_grant.at_ms);
    for (size_t i = 0; i < world->database.packet_count; i++)
        at_ms = time_min(at_ms, world->storage->packets[i].at_ms);
    return at_ms;
}

static void execute(struct world *world, const struct host *caller, struct request *request,
                    struct answer *answer)
{
    const struct database *database = &world->database;
    request->wall_ms = world->now_ms + database->wall_offset_ms;
    request->fenced = world->now_ms < database->fenced_until_ms ? database->fenced : NULL;
    model_run(&world->storage->model, request, answer);
    world->tally->of[COUNT_CALLS]++;
    if (world->trace) {
        world_trace_prefix(world, caller);
        fputs("SQL ", world->trace);
        model_print_request(world->trace, request);
        if (request->kind == REQUEST_CALL) {
            fputs(" -> ", world->trace);
            model_print_reply(world->trace, &answer->reply);
        }
        fputc('\n', world->trace);
    }
    for (size_t i = 0; i < answer->notices.count; i++) {
        FOR_HOSTS(host, world)
        link_notify(host, &answer->notices.list[i]);
    }
}

static bool waits_for_lock(const struct request *request)
{
    enum call_kind kind = request->call.kind;
    return request->kind == REQUEST_CALL &&
           (kind == CALL_REPORT || kind == CALL_EXPIRE_SESSION || kind == CALL_CLOSE_SESSION);
}

static void receive(struct world *world, struct packet *packet)
{
    struct host *host = packet->host;
    struct request *request = &packet->request;
    bool awaited = packet->connection != 0 && packet->connection == host->link.connection;
    if (world->now_ms < world->database.outage.until_ms)
        return;
    bool locked = world->now_ms < world->database.locked_until_ms;
    if (locked && waits_for_lock(request)) {
        if (awaited)
            link_deliver(host, ARRIVAL_BUSY, request->call.lease_ms / 5);
        return;
    }
    request->lock_taken = locked && request->call.kind == CALL_SETTLE;
    request->call.claims = packet->claims;
    for (size_t i = 0; i < request->call.claim_count; i++)
        packet->claims[i].mark = packet->marks[i][0] != '\0' ? packet->marks[i] : NULL;
    struct storage *storage = world->storage;
    execute(world, host, request,
            awaited ? &storage->answers[host - world->hosts] : &storage->unread);
    if (awaited && link_reach(host) == REACH_OPEN)
        link_deliver(host, ARRIVAL_REPLY, link_delay_ms(host));
}

void database_step(struct world *world)
{
    struct database *database = &world->database;
    if (world->now_ms >= world->lost_grant.at_ms) {
        outages_step_lost_grant(world);
        return;
    }
    if (world->now_ms >= database->failover_ms) {
        database->failover_ms = TIME_NEVER;
        if (database_restart(world, true))
            database_go_down(world, database->failover_for_ms);
        return;
    }
    struct packet *packets = world->storage->packets;
    struct packet *packet = packets;
    while (packet->at_ms > world->now_ms)
        packet++;
    receive(world, packet);
    if (packet != &packets[--database->packet_count])
        *packet = packets[database->packet_count];
}

void database_operate(struct world *world, struct request request)
{
    request.call.lease_ms = world->plan.shortest_lease_ms;
    execute(world, NULL, &request, &world->storage->unread);
}

/* Epochs are promised to rise only if the clock does not go back past those that were lost. */
void database_step_clock(struct world *world, int64_t by_ms)
{
    if (by_ms > 0) /* candidates seem to have been fed for longer than they have */
        delivery_excuse(world, TIME_NEVER);
    struct database *database = &world->database;
    database->wall_offset_ms =
        time_max(database->wall_offset_ms + by_ms, database->lost_epoch - world->now_ms);
}

static void copy_model(struct model *to, const struct model *from)
{
    memcpy(to, from, offsetof(struct model, sessions) + from->session_count * sizeof *to->sessions);
    to->session_count = from->session_count;
}

void database_back_up(struct world *world)
{
    copy_model(&world->storage->backup, &world->storage->model);
    world->database.has_backup = true;
}

void database_plan_failover(struct world *world, int64_t at_ms, int64_t for_ms)
{
    database_back_up(world);
    world->database.failover_ms = at_ms;
    world->database.failover_for_ms = for_ms;
}

/* One leader is promised only if no node has a longer lease than any on record. */
static bool covers_longest_lease(const struct world *world, const struct model *model)
{
    int64_t longest_ms = world->plan.shortest_lease_ms; /* the caller's own counts too */
    for (size_t i = 0; i < model->session_count; i++)
        longest_ms = time_max(longest_ms, model->sessions[i].shown.lease_ms);
    return longest_ms == world->plan.lease_ms;
}

bool database_restart(struct world *world, bool from_backup)
{
    struct database *database = &world->database;
    struct model *model = &world->storage->model;
    const struct model *backup = &world->storage->backup;
    if ((from_backup && !database->has_backup) ||
        !covers_longest_lease(world, from_backup ? backup : model))
        return false;
    if (from_backup && world->plan.ride_out_ms > 0) {
        bool hides = riding_hides_change(world, backup);
        world->tally->of[hides ? COUNT_LOSSES_LEFT_OUT : COUNT_RIDING_LOSSES]++;
        if (hides)
            return false;
    }
    int64_t started = model->started + 1;
    if (from_backup) {
        delivery_excuse(world, world->now_ms + 2 * world->plan.lease_ms);
        traffic_excuse_tail(world);
        for (size_t place = 0; place < model->group_count; place++) {
            const struct model_group *group = &model->groups[place];
            size_t old = model_find_group(backup, group->name);
            int64_t kept = old < backup->group_count ? backup->groups[old].epoch : 0;
            world->tally->of[COUNT_LOST_GRANTS] += group->epoch > kept;
            database->lost_epoch = time_max(database->lost_epoch, group->epoch);
        }
        copy_model(model, backup);
        database_step_clock(world, world_draw(world, -world->plan.lease_ms, world->plan.lease_ms));
    }
    model->started = started;
    TRACE(world, NULL, "server %" PRId64 " starts%s", started,
          from_backup ? ", without the commits since the backup" : "");
    return true;
}

/* A silent outage leaves connections open, as a pooler or a moved address can. */
void database_go_down(struct world *world, int64_t for_ms)
{
    struct outage *outage = &world->database.outage;
    outage->reach = world_chance(world, 50) ? REACH_REFUSED : REACH_SILENT;
    outage->until_ms = time_max(outage->until_ms, world->now_ms + for_ms);
    world->trouble_until_ms = time_max(world->trouble_until_ms, outage->until_ms);
    TRACE(world, NULL, "the database is %s until %" PRId64,
          outage->reach == REACH_SILENT ? "silent" : "down", outage->until_ms);
    FOR_HOSTS(host, world)
    {
        if (outage->reach == REACH_REFUSED && world->now_ms >= host->cut.until_ms)
            link_deliver(host, ARRIVAL_RESET, world_draw(world, 0, world->plan.latency_ms));
    }
}
