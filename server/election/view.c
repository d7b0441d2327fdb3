#include "election/view.h"

#include <stdio.h>
#include <string.h>

#include "election/claims.h"
#include "election/events.h"
#include "election/leadership.h"
#include "election/peers.h"
#include "election/progress.h"
#include "election/registry.h"
#include "election/succession.h"

/* The new server may have lost any commit, so nothing that we read or told counts any more. */
void view_on_new_server(struct elector *elector, const struct reply *reply)
{
    struct view *view = &elector->view;
    if (view->server != 0)
        events_defer(elector, EVENT_NEW_SERVER);
    /* It may also think that we still stand for a group that we have left and forgotten. */
    bool reads_all = elector->config.observe_all || elector->has_forgotten;
    *view = (struct view){
        .number = view->number + 1,
        .server = reply->server,
        .seen = reads_all ? 0 : reply->seen,
        .has_old_rows = view->server != 0,
        .cut_off = view->cut_off,
        .caught_up_ms = TIME_LONG_AGO,
        .cut_off_at_ms = view->cut_off_at_ms,
        .quiet_until_ms = TIME_NEVER,
    };
    peers_restart_watch(elector);
    elector->witnesses.may_ride = false; /* it may have an older list */
    elector->joining = true;
    struct group *group = NULL;
    TAILQ_FOREACH (group, &elector->groups, link) {
        leadership_detach(group);
        claims_doubt(group);
    }
}

static void apply_row(struct group *group, const struct reply_group *read, int64_t now_ms)
{
    const struct elector *elector = group->elector;
    struct row *row = &group->row;
    bool guard_changed = read->guard != row->guard || read->epoch != row->epoch;
    if (guard_changed || !row_is_current(group))
        row->granted_by = elector->view.seen;
    if (guard_changed && read->behind_ms != PROTOCOL_NONE &&
        elector->view.caught_up_ms != TIME_LONG_AGO)
        group->progress_ms = time_min(group->progress_ms, elector->view.caught_up_ms -
                                                              progress_lag_ms(read->behind_ms));
    succession_on_row(group, read);
    if (read->guard != elector->session.id || read->guard == 0)
        group->spent_epoch = time_max(group->spent_epoch, read->epoch);
    group->blocked = read->blocked_by && group->candidate &&
                     (!row->blocked_by || strcmp(row->blocked_by, read->blocked_by) != 0);

    row->view = elector->view.number;
    row->exists = read->name != NULL && !read->forgotten;
    row->main = read->main;
    row->guard = read->guard;
    row->epoch = read->epoch;
    row->starved = read->starved;
    (void)snprintf(row->reason, sizeof row->reason, "%s", read->reason ? read->reason : "");
    replace_text(&row->mark, read->mark);
    replace_text(&row->blocked_by, read->blocked_by);
    leadership_check_row(group, now_ms);
    group_wake(group);
}

void view_on_reply(struct elector *elector, const struct reply *reply, int64_t now_ms)
{
    struct view *view = &elector->view;
    int64_t sent_ms = elector->schedule.sent_ms;
    if (elector->schedule.call.server == reply->server)
        view->seen = reply->seen;
    view->caught_up = view->seen == reply->seen && !reply->more;
    for (size_t i = 0; i < reply->group_count; i++) {
        const struct reply_group *row = &reply->groups[i];
        /* A guard that is ours must be freed, even if we have forgotten its group. */
        bool wanted = (elector->config.observe_all && !row->forgotten) ||
                      (row->guard != 0 && row->guard == elector->session.id);
        struct group *group =
            wanted ? elector_group(elector, row->name, NULL) : elector_find(elector, row->name);
        if (group)
            apply_row(group, row, now_ms);
    }

    if (view->caught_up) {
        view->caught_up_ms = sent_ms;
        progress_apply(elector);
    }
    if (view->caught_up && view->cut_off) {
        view->cut_off = false;
        elector_wake_groups(elector);
    }
    if (!view->cut_off)
        view->cut_off_at_ms = sent_ms + elector->config.lease_ms;

    /* Whoever counted the quiet period down did so before this reply, so ours ends no sooner. */
    view->quiet_until_ms =
        reply->quiet_ms > 0 ? time_min(view->quiet_until_ms, now_ms + reply->quiet_ms) : TIME_NEVER;
}

void view_check(struct elector *elector, int64_t now_ms)
{
    if (!elector->view.cut_off && now_ms >= elector->view.cut_off_at_ms) {
        elector->view.cut_off = true;
        elector_wake_groups(elector);
    }
}

/* Once all has been read again: a group that the new server did not mention is unknown to it. */
void view_drop_old_rows(struct elector *elector, int64_t now_ms)
{
    if (!elector->view.has_old_rows)
        return;
    elector->view.has_old_rows = false;
    struct group *group = NULL;
    TAILQ_FOREACH (group, &elector->groups, link)
        if (!row_is_current(group))
            apply_row(group, &(struct reply_group){.behind_ms = PROTOCOL_NONE}, now_ms);
}
