/* An outage shorter than `ride-out` changes no leader that has witnesses. */
#include "world/world.h"

static const struct model_session *find_session(const struct model *model, int64_t id)
{
    for (size_t i = 0; i < model->session_count; i++)
        if (model->sessions[i].shown.id == id)
            return &model->sessions[i];
    return NULL;
}

static size_t possible_witnesses(const struct host *host)
{
    size_t count = 0;
    FOR_HOSTS(other, host->world)
    count += other != host && other->ride_out_ms > 0 && other->lease_ms == host->lease_ms;
    return host->ride_out_ms > 0 ? count : 0;
}

/* Every node that could be its witness is one, and none of them still helps after an outage. */
bool riding_is_settled(const struct host *host)
{
    const struct world *world = host->world;
    if (possible_witnesses(host) == 0)
        return true;
    struct ride_status status = elector_ride_status(host->elector, host_local_ms(host));
    /* A riding node is in no hurry, so it may have found the database long after that came back. */
    return world->now_ms > world->trouble_until_ms + 3 * host->lease_ms &&
           world->now_ms > host->link.connected_ms + host->lease_ms * 5 / 2 && status.left_ms > 0 &&
           status.witness_count == possible_witnesses(host);
}

/* Whether a node that rides on `named` still needs all those on an older list. */
static bool covers(const struct witness_list *named, const struct witness_list *older)
{
    bool all = older->count > 0;
    for (size_t i = 0; i < older->count; i++)
        all &= model_lists(named, older->sessions[i]);
    return all;
}

static bool hides_change_of(const struct host *host, const struct model *backup)
{
    const struct world *world = host->world;
    int64_t id = host->elector ? elector_session(host->elector) : 0;
    if (id == 0 || host->named.count == 0)
        return false;
    for (size_t i = 0; i < world->database.packet_count; i++) {
        const struct call *late = &world->storage->packets[i].request.call;
        if (late->session == id && call_is_renewal(late) && !covers(&host->named, &late->witnesses))
            return true;
    }
    const struct model_session *session = find_session(backup, id);
    if (session)
        return !covers(&host->named, &session->witnesses);
    for (size_t i = 0; i < host->named.count; i++)
        if (find_session(backup, host->named.sessions[i]))
            return false;
    return true;
}

/* One leader is not promised if lost commits hide that a node got its first witness or dropped one,
 * or hide the node and all its witnesses. A call that the new server may yet get counts too. */
bool riding_hides_change(const struct world *world, const struct model *backup)
{
    for (size_t i = 0; i < world->plan.host_count; i++)
        if (hides_change_of(&world->hosts[i], backup))
            return true;
    return false;
}

void riding_expect(struct world *world, int64_t outage_ms)
{
    bool rides = false;
    FOR_HOSTS(host, world)
    {
        /* The groups of a node that cannot ride move, and rebalancing may then move others. */
        if (possible_witnesses(host) == 0 && world->plan.rebalance_after_ms != 0)
            return;
        if (possible_witnesses(host) == 0)
            continue;
        if (outage_ms * host->rate / RATE_ONE > host->ride_out_ms)
            return;
        rides = true;
    }
    if (rides)
        world->riding_until_ms = world->now_ms + outage_ms + 2 * world->plan.lease_ms;
    for (size_t place = 0; place < world->plan.group_count; place++) {
        struct record *record = &world->records[place];
        record->rides = record->leader && possible_witnesses(record->leader) > 0 &&
                        host_leads(record->leader, place);
    }
}

void riding_check(struct world *world)
{
    if (world->riding_until_ms == TIME_NEVER)
        return;
    if (world->now_ms > world->riding_until_ms) {
        world->riding_until_ms = TIME_NEVER;
        world->tally->of[COUNT_RIDES]++;
        return;
    }
    for (size_t place = 0; place < world->plan.group_count; place++) {
        const struct record *record = &world->records[place];
        if (!record->rides)
            continue;
        if (!work_is_running(&record->leader->works[place]))
            world_fail(world, "ride-out: the work of %s has stopped", group_names[place]);
        FOR_HOSTS(host, world)
        {
            if (possible_witnesses(host) > 0 &&
                group_status(host->works[place].group, host_local_ms(host)).leader_epoch !=
                    record->epoch)
                world_fail(world, "ride-out: %c no longer names the leader of %s", host->label,
                           group_names[place]);
        }
    }
}
