/* A tuple that a leader accepted, and had not put out when it stepped down in order, comes out
 * elsewhere or somebody is told. A successor that never had the tuple is no excuse here. */
#include <string.h>

#include "world/world.h"

/* Until its lease has run out, a node that has died still looks like a successor. */
static bool has_dead_session(struct world *world)
{
    const struct model *model = &world->storage->model;
    for (size_t i = 0; i < model->session_count; i++) {
        bool alive = false;
        FOR_HOSTS(host, world)
        alive |= host->elector && elector_session(host->elector) == model->sessions[i].shown.id;
        if (!alive && !model->sessions[i].ended)
            return true;
    }
    return false;
}

void delivery_on_step_down(struct host *host)
{
    struct world *world = host->world;
    struct handed_over *handed = &world->handed_over;
    if (!world->plan.has_sinks || host->next_key == host->first_key ||
        world->now_ms < handed->excused_until_ms || has_dead_session(world))
        return;
    /* What was made before this node's first tuple may have passed a node that had just started. */
    int64_t first_key =
        time_max(world->sunk_key, host->first_fed_ms / world->plan.tuple_every_ms) + 1;
    handed->first_key = time_max(first_key, host->late_key + 1);
    handed->told &= handed->last_key > world->sunk_key;
    handed->from = host;
    handed->from_has_gone = false;
    handed->last_key = time_max(handed->last_key, host->next_key - 1);
}

/* A standby that has them is not elected if it is drained, cut off or failing. */
static bool was_passed_over(const struct host *leader, int64_t key)
{
    FOR_HOSTS(host, leader->world)
    {
        if (host != leader && host != leader->world->handed_over.from && host->feeds &&
            host->first_key <= key)
            return true;
    }
    return false;
}

void delivery_on_skip(struct host *host, int64_t first_key, int64_t last_key)
{
    struct handed_over *handed = &host->world->handed_over;
    int64_t key = time_min(last_key, handed->last_key);
    if (!handed->told && key >= time_max(first_key, handed->first_key) &&
        !was_passed_over(host, key))
        handed->untold_key = key;
}

void delivery_on_log(struct host *host, const char *message)
{
    struct world *world = host->world;
    host->logged_loss |= strcmp(message, "tuples may be lost") == 0;
    bool lost = strstr(message, "lost") != NULL;
    if (!lost && !strstr(message, "dropped"))
        return;
    world->tally->of[COUNT_LOSSES_TOLD] += lost;
    world->handed_over.told = true;
    world->handed_over.untold_key = 0;
}

void delivery_on_exit(struct host *host, bool succeeded)
{
    struct world *world = host->world;
    struct handed_over *handed = &world->handed_over;
    if (succeeded && host->logged_loss)
        world_fail(world, "delivery: %c has lost tuples, and exits with 0", host->label);
    /* A node that has gone, before or after that one, may have been relied on and has not led. */
    if (host == handed->from ? has_dead_session(world) : handed->from_has_gone)
        delivery_excuse(world, 0);
    else if (host == handed->from)
        handed->from_has_gone = true;
}

void delivery_excuse(struct world *world, int64_t until_ms)
{
    until_ms = time_max(until_ms, world->handed_over.excused_until_ms);
    world->handed_over = (struct handed_over){.excused_until_ms = until_ms};
}

void delivery_check(struct world *world)
{
    if (world->handed_over.untold_key != 0)
        world_fail(world, "delivery: tuple %" PRId64 " was accepted and lost, and nobody was told",
                   world->handed_over.untold_key);
}
