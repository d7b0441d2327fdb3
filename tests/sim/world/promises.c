/* The promises of docs/how-it-works.md. These checks use only what a user of the nodes could see,
 * and the database's tables to tell whether a promise's conditions are met. */
#include <string.h>

#include "election/succession.h"
#include "world/world.h"

static const struct model_session *find_session(const struct host *host)
{
    const struct model *model = &host->world->storage->model;
    for (size_t i = 0; host->elector && i < model->session_count; i++)
        if (model->sessions[i].shown.id == elector_session(host->elector))
            return &model->sessions[i];
    return NULL;
}

static bool is_settled(const struct host *host)
{
    const struct model *model = &host->world->storage->model;
    const struct model_session *session = find_session(host);
    if (!session || session->ended || host->link.connection == 0 ||
        !elector_is_ready(host->elector, host_local_ms(host)))
        return false;
    for (size_t place = 0; place < host->world->plan.group_count; place++) {
        struct group_status status = group_status(host->works[place].group, host_local_ms(host));
        size_t row = model_find_group(model, group_names[place]);
        if (row == model->group_count || status.in_jeopardy ||
            session->candidates[row].standing != STANDING_READY ||
            status.state !=
                (model->groups[row].main == session->shown.id ? GROUP_LEADING : GROUP_STANDBY) ||
            status.leader_epoch != (model->groups[row].main != 0 ? model->groups[row].epoch : 0) ||
            session->candidates[row].idle_since_ms != MODEL_NULL)
            return false;
    }
    return true;
}

/* No fault has been at work lately, all nodes are fed and agree with the tables, and no session is
 * left over.
 */
bool promises_is_calm(struct world *world)
{
    const struct model *model = &world->storage->model;
    if (world->now_ms < world->trouble_until_ms + world->plan.lease_ms / 2 ||
        model->server != model->started || model_is_quiet(model) ||
        model->session_count != world->plan.host_count)
        return false;
    FOR_HOSTS(host, world)
    {
        if (!is_settled(host) || !riding_is_settled(host))
            return false;
    }
    return placement_is_settled(world);
}

void promises_expect_nothing(struct world *world)
{
    world->steady_until_ms = world->riding_until_ms = TIME_NEVER;
    for (size_t place = 0; place < GROUPS; place++)
        world->records[place].takeover_by_ms = TIME_NEVER;
}

void promises_expect_no_change(struct world *world)
{
    world->steady_until_ms = world->now_ms + world->plan.lease_ms * 4 / 3;
}

static bool has_successor(const struct host *host, size_t place)
{
    const struct model *model = &host->world->storage->model;
    if (model->groups[model_find_group(model, group_names[place])].pinned_to)
        return false;
    FOR_HOSTS(other, host->world)
    {
        bool drained = false;
        for (const char *const *name = model->drains; *name; name++)
            drained |= strcmp(*name, other->name) == 0;
        if (other != host && !drained)
            return true;
    }
    return false;
}

void promises_expect_takeover(struct host *host)
{
    struct world *world = host->world;
    for (size_t place = 0; place < world->plan.group_count; place++) {
        if (host_leads(host, place) && has_successor(host, place)) {
            world->records[place].takeover_since_ms = world->now_ms;
            world->records[place].takeover_by_ms = world->now_ms + host->lease_ms * 13 / 10;
        }
    }
}

void promises_check_time(struct world *world)
{
    riding_check(world);
    if (world->now_ms > world->steady_until_ms) {
        world->steady_until_ms = TIME_NEVER;
        world->tally->of[COUNT_BLIPS]++;
    }
    for (size_t place = 0; place < world->plan.group_count; place++) {
        const struct record *record = &world->records[place];
        if (world->now_ms > record->takeover_by_ms)
            world_fail(world, "takeover: %s has no leader 1.3 leases after %c was lost",
                       group_names[place], record->leader->label);
    }
}

/* The node was never fed the tuples before this one, or its buffer has dropped them. That excuses
 * their loss, so it is believed only of a buffer that is in use. */
static int64_t oldest_key(const struct host *host)
{
    const struct plan *plan = &host->world->plan;
    int64_t held = (int64_t)stream_stats(feed_stream(host->feed)).held_tuples;
    int64_t oldest = host->next_key - held;
    if (oldest > host->first_key && held * plan->padding < plan->stream.buffer_bytes / 4)
        world_fail(host->world, "streams: %c has dropped tuple %" PRId64 " with room to spare",
                   host->label, oldest - 1);
    return oldest;
}

static void on_leading(struct host *host, size_t place, int64_t epoch)
{
    struct world *world = host->world;
    struct tally *tally = world->tally;
    struct record *record = &world->records[place];
    if (epoch <= record->epoch)
        world_fail(world, "rising epochs: %c leads %s in epoch %" PRId64 ", after %" PRId64,
                   host->label, group_names[place], epoch, record->epoch);
    if (host->works[place].eligible_ms != 0)
        world_fail(world, "lead-if: %c begins to lead %s while it fails", host->label,
                   group_names[place]);
    if (record->takeover_by_ms != TIME_NEVER) {
        tally->of[COUNT_TAKEOVERS]++;
        tally->slowest_takeover_permille =
            time_max(tally->slowest_takeover_permille,
                     (world->now_ms - record->takeover_since_ms) * 1000 / record->leader->lease_ms);
    }
    if (place == 0 && world->plan.streams)
        world->lacked_key = time_max(world->lacked_key, oldest_key(host) - 1);
    tally->of[COUNT_LEADERSHIPS]++;
    world->leaderships++;
    *record = (struct record){.epoch = epoch, .leader = host, .takeover_by_ms = TIME_NEVER};
}

void promises_on_state(struct host *host, const struct event *event)
{
    size_t place = 0;
    while (host->works[place].group != event->group)
        place++;
    if (event->to == GROUP_LEADING)
        on_leading(host, place, event->epoch);
    struct record *record = &host->world->records[place];
    host->world->tally->of[COUNT_REBALANCED] +=
        event->to == GROUP_CLOSING && strstr(event->text, "rebalanced") != NULL;
    record->closing |= event->to == GROUP_CLOSING && event->epoch == record->epoch;
    if (event->to == GROUP_CLOSING && place == 0 && host->feeds && event->epoch == record->epoch)
        delivery_on_step_down(host);
    if (event->to == GROUP_CLOSING && place == 0 && host->world->tail.host == host)
        host->world->tail.ended_in_order = group_may_finish(event->group, host_local_ms(host));
    if (event->to == GROUP_CLOSING && host->world->steady_until_ms != TIME_NEVER)
        world_fail(host->world, "blips: %c stops leading %s (%s)", host->label, group_names[place],
                   event->text);
}

/* Only the node that began the newest epoch may claim to lead, or have work running. */
void promises_after_step(struct host *host)
{
    struct world *world = host->world;
    for (size_t place = 0; place < world->plan.group_count; place++) {
        const struct record *record = &world->records[place];
        FOR_HOSTS(other, world)
        {
            const struct work *work = &other->works[place];
            if (other != record->leader && host_leads(other, place))
                world_fail(world, "one leader: %c still leads %s after %c began", other->label,
                           group_names[place], record->leader->label);
            if (work->epoch != record->epoch && work_is_running(work))
                world_fail(world, "one leader: the work of %c in %s still runs after %c began",
                           other->label, group_names[place], record->leader->label);
        }
    }
}

void promises_on_output(struct host *host)
{
    const struct host *leader = host->world->records[0].leader;
    if (leader != host)
        world_fail(host->world, "one leader: %c writes output out of its turn", host->label);
}

/* Back-pressure is the node's own doing, and no excuse. */
void promises_on_input_lag(struct host *host)
{
    const struct world *world = host->world;
    int64_t overdue_ms = world->now_ms - world->plan.stream.period_ms * 95 / 100;
    int64_t overdue_key = overdue_ms / world->plan.tuple_every_ms;
    if (!host->held && host->next_key <= overdue_key)
        host->late_key = overdue_key;
    /* Not host_leads(): a node that has been told to resign leads until this step. */
    if (world->records[0].leader == host && !world->records[0].closing &&
        host_local_ms(host) < group_stop_at_ms(host->works[0].group))
        host->led_late_key = host->late_key;
}

/* No promise covers a tuple that reached another leader more than a period late. */
static bool came_late(const struct host *host, int64_t key)
{
    FOR_HOSTS(other, host->world)
    {
        if (other != host && key <= other->led_late_key)
            return true;
    }
    return false;
}

/* A tuple that a leader lacked when it was elected is delivery.c's concern. */
static bool may_skip(const struct host *host, int64_t key)
{
    return came_late(host, key) || key <= host->world->lacked_key;
}

void promises_on_sunk(struct host *host, int64_t key)
{
    struct world *world = host->world;
    int64_t skipped = key - 1 - world->sunk_key;
    if (key == world->handed_over.untold_key)
        world->handed_over.untold_key = 0;
    if (skipped < 0)
        return;
    if (skipped > 0 && !may_skip(host, key - 1))
        world_fail(world, "streams: tuple %" PRId64 " is lost: %c passes over it", key - 1,
                   host->label);
    if (skipped > 0 && !came_late(host, world->sunk_key + 1))
        delivery_on_skip(host, world->sunk_key + 1, key - 1);
    world->tally->of[COUNT_EXCUSED] += (uint64_t)skipped;
    world->tally->of[COUNT_SUNK]++;
    world->sunk_key = key;
}

/* Without a key, tuples may repeat. */
static void on_followed(struct host *host, int64_t key)
{
    struct world *world = host->world;
    struct tail *tail = &world->tail;
    if (key > time_max(tail->key, tail->backlog_key) + 1 && tail->key != 0 && !tail->after_gap &&
        !may_skip(host, key - 1))
        world_fail(world, "streams: the tail without a key misses tuple %" PRId64 ", untold",
                   key - 1);
    world->tally->of[COUNT_FOLLOWED]++;
    tail->key = time_max(tail->key, key);
    tail->position++;
    tail->after_gap = false;
}

void promises_on_tailed(struct host *host, int64_t key)
{
    struct world *world = host->world;
    struct tail *tail = &world->tail;
    if (!world->plan.tail_has_key) {
        on_followed(host, key);
        return;
    }
    if (key != tail->key + 1 && tail->key != 0 && !tail->after_gap)
        world_fail(world, "streams: %c gives the tail tuple %" PRId64 " after %" PRId64,
                   host->label, key, tail->key);
    world->tally->of[COUNT_TAILED]++;
    tail->key = key;
    tail->after_gap = false;
}

/* A node that holds the tail's key must serve it. After a gap the tail goes on with the oldest
 * tuple held, like `tail --skip-gaps`. */
void promises_on_refusal(struct host *host, enum cursor_state state)
{
    struct world *world = host->world;
    struct tail *tail = &world->tail;
    TRACE(world, host, "tells the tail %s", state == CURSOR_GAP ? "of a gap" : "that it is ahead");
    tail->after_gap = !world->plan.tail_has_key || tail->key < oldest_key(host);
    world->tally->of[COUNT_GAPS] += tail->after_gap;
    if (!tail->after_gap && tail->fed_key >= tail->key)
        world_fail(world, "streams: %c will not resume after tuple %" PRId64 ", which it holds",
                   host->label, tail->key);
}
