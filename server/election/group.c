#include "election/group.h"

#include <stdlib.h>
#include <string.h>

#include "base/check.h"
#include "election/events.h"
#include "election/peers.h"
#include "election/state.h"
#include "election/transition.h"

const char *group_state_name(enum group_state state)
{
    static const char *const names[] = {
        [GROUP_OBSERVER] = "observer", [GROUP_STANDBY] = "standby", [GROUP_ACQUIRING] = "acquiring",
        [GROUP_LEADING] = "leading",   [GROUP_CLOSING] = "closing",
    };
    return names[state];
}

const char *group_name(const struct group *group)
{
    return group->name;
}

void group_set_data(struct group *group, void *data)
{
    group->data = data;
    if (!data)
        group_wake(group);
}

void *group_data(const struct group *group)
{
    return group->data;
}

void group_set_policy(struct group *group, struct policy *policy)
{
    group->policy = policy;
}

struct policy *group_policy(const struct group *group)
{
    return group->policy;
}

const struct group_options *group_options(const struct group *group)
{
    return &group->options;
}

struct rank *group_rank(struct group *group)
{
    return &group->rank;
}

bool group_is_starved(const struct group *group)
{
    return group->row.starved;
}

int64_t group_progress_ms(const struct group *group)
{
    return group->progress_ms;
}

bool group_configure(struct group *group, const struct group_options *options, struct error *error)
{
    char *settings = options->settings ? strdup(options->settings) : NULL;
    if (options->settings && !settings)
        return error_memory(error);
    free((char *)group->options.settings);
    group->options = *options;
    group->options.settings = settings;
    group->options_version++;
    group_wake(group);
    return true;
}

void group_set_candidate(struct group *group, bool candidate)
{
    candidate = candidate && !group->elector->shutting_down;
    if (candidate == group->candidate)
        return;
    group->candidate = candidate;
    group->stood_by = false;
    group->rank = RANK_EMPTY;
    if (group->policy)
        group->policy->candidacy_changed(group->policy);
    if (candidate)
        group->elector->joining = true;
    else if (group->state == GROUP_LEADING)
        group->leadership.ending |= FACT_LEFT;
    group_wake(group);
}

void group_join(struct group *group)
{
    group->joined = true;
    group_set_candidate(group, true);
}

void group_leave(struct group *group)
{
    group->joined = false;
    group_set_candidate(group, false);
}

/* The peer that the rows name as the leader. About ourselves we know better than the rows. */
static const struct peer *other_leader(const struct group *group, int64_t now_ms)
{
    const struct elector *elector = group->elector;
    const struct row *row = &group->row;
    if (row->main != row->guard || session_is_own(elector, row->guard) ||
        now_ms >= elector->view.cut_off_at_ms)
        return NULL;
    const struct peer *peer = peers_find(elector, row->guard);
    return peer && peer->id ? peer : NULL;
}

struct group_status group_status(const struct group *group, int64_t now_ms)
{
    const struct elector *elector = group->elector;
    struct group_status status = {
        .name = group->name,
        .state = group->state == GROUP_LEADING ? GROUP_CLOSING : group->state,
        .known = group->row.exists || group->candidate,
        .candidate = group->candidate,
        .changed_wall_ms = group->shown.changed_wall_ms,
        .leader_changes = group->shown.leader_changes,
    };
    if (group->state == GROUP_OBSERVER && group->candidate)
        status.state = GROUP_STANDBY;
    const struct peer *peer = NULL;
    status.has_health = group->fitness.needs_health;
    if (group_leads(group, now_ms)) {
        status.state = GROUP_LEADING;
        status.ready = group->leadership.healthy || !status.has_health;
        status.in_jeopardy = elector->session.in_jeopardy;
        status.epoch = status.leader_epoch = group->leadership.epoch;
        status.leader_id = elector->config.id;
        status.leader_url = elector->config.url;
    } else if ((peer = other_leader(group, now_ms))) {
        status.leader_epoch = group->row.epoch;
        status.leader_id = peer->id;
        status.leader_url = peer->url;
    }
    return status;
}

void group_announce(struct group *group, int64_t now_ms)
{
    struct group_status now = group_status(group, now_ms);
    struct group_status *shown = &group->shown;
    if (now.state == shown->state && now.known == shown->known &&
        now.candidate == shown->candidate && now.in_jeopardy == shown->in_jeopardy &&
        now.has_health == shown->has_health && now.ready == shown->ready &&
        now.epoch == shown->epoch && now.leader_epoch == shown->leader_epoch)
        return;
    if (now.leader_epoch != 0 && now.leader_epoch != group->counted_epoch) {
        group->counted_epoch = now.leader_epoch;
        now.leader_changes++;
    }
    now.changed_wall_ms = group->elector->config.wall_ms();
    now.leader_id = now.leader_url = NULL;
    *shown = now;
    elector_emit(group->elector, &(struct event){.kind = EVENT_STATUS, .group = group});
}

/* A node that joined after the mark was left may be fed from the start again, and would take a
 * key of its new feed for the mark. */
const char *group_mark(const struct group *group)
{
    return group->stood_by ? group->row.mark : NULL;
}

void group_leave_mark(struct group *group, const char *mark)
{
    CHECK(group_in_leadership(group));
    if (group->state == GROUP_CLOSING)
        replace_text(&group->release.mark, mark);
}
