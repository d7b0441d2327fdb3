/* An elector from creation to shutdown, and the step in which all callbacks run. */
#include "election/elector.h"

#include <stdlib.h>
#include <string.h>

#include "base/limits.h"
#include "base/text.h"
#include "election/claims.h"
#include "election/lease.h"
#include "election/machine.h"
#include "election/peers.h"
#include "election/session.h"
#include "election/state.h"
#include "election/view.h"
#include "election/witness_list.h"

/* How long a node whose work has stopped keeps trying to tell the database. */
#define GIVE_UP_AFTER_MS 2000

bool elector_check_lease(int64_t lease_ms, struct error *error)
{
    return (lease_ms >= LIMIT_LEASE_MIN_MS && lease_ms <= LIMIT_LEASE_MAX_MS) ||
           error_set(error, ERROR_INVALID, "the lease must be from %d to %d ms", LIMIT_LEASE_MIN_MS,
                     LIMIT_LEASE_MAX_MS);
}

struct elector *elector_new(const struct elector_config *config, int64_t now_ms,
                            struct error *error)
{
    if (!elector_check_lease(config->lease_ms, error) ||
        !text_check_name("a node name", config->id, error) ||
        (config->url && !text_check_label("a node's URL", config->url, LIMIT_URL_BYTES, error)))
        return NULL;
    struct elector *elector = calloc(1, sizeof *elector);
    if (!elector) {
        error_memory(error);
        return NULL;
    }
    elector->config = *config;
    elector->config.id = strdup(config->id);
    elector->config.url = config->url ? strdup(config->url) : NULL;
    elector->random = config->seed;
    elector->started_ms = now_ms;
    elector->view = (struct view){.number = 1, .cut_off = true, .cut_off_at_ms = TIME_LONG_AGO};
    elector->schedule.renew_after_ms = elector->schedule.work_after_ms = now_ms;
    elector->schedule.catch_up_at_ms = TIME_NEVER;
    elector->schedule.report_after_ms = TIME_LONG_AGO;
    elector->schedule.settle_at_ms = elector->sweep_at_ms = elector->give_up_at_ms = TIME_NEVER;
    elector->peers.shortest_lease_ms = config->lease_ms;
    elector->peers.review_groups_at_ms = now_ms;
    elector->joining = true;
    elector->session.renewed_ms = elector->witnesses.helps_until_ms = TIME_LONG_AGO;
    TAILQ_INIT(&elector->groups);
    TAILQ_INIT(&elector->awake);
    TAILQ_INIT(&elector->unreported);
    TAILQ_INIT(&elector->unused);
    TAILQ_INIT(&elector->listeners);
    if (!elector->config.id || (config->url && !elector->config.url)) {
        elector_free(elector);
        error_memory(error);
        return NULL;
    }
    return elector;
}

void elector_free(struct elector *elector)
{
    if (!elector)
        return;
    registry_free(elector);
    peers_free(elector);
    witness_list_clear(elector);
    free((char *)elector->config.id);
    free((char *)elector->config.url);
    free(elector);
}

const char *elector_id(const struct elector *elector)
{
    return elector->config.id;
}

int64_t elector_lease_ms(const struct elector *elector)
{
    return elector->config.lease_ms;
}

int64_t elector_server(const struct elector *elector)
{
    return elector->view.server;
}

int64_t elector_session(const struct elector *elector)
{
    return elector->session.id;
}

bool elector_is_ready(const struct elector *elector, int64_t now_ms)
{
    return elector->session.id != 0 && !elector->joining && !elector->shutting_down &&
           now_ms < lease_stop_at_ms(elector->session.renewed_ms, elector->config.lease_ms);
}

void elector_shut_down(struct elector *elector)
{
    elector->shutting_down = true;
    elector->step_due = true;
    struct group *group = NULL;
    TAILQ_FOREACH (group, &elector->groups, link)
        group_leave(group);
}

void elector_skip_last_news(struct elector *elector)
{
    elector->skips_last_news = true;
}

bool elector_is_done(const struct elector *elector)
{
    return elector->done;
}

static void sweep(struct elector *elector, int64_t now_ms)
{
    elector->sweep_at_ms = TIME_NEVER;
    struct group *group = NULL;
    TAILQ_FOREACH (group, &elector->groups, link)
        if (now_ms >= group->wake_at_ms)
            group_wake(group);
        else
            elector->sweep_at_ms = time_min(elector->sweep_at_ms, group->wake_at_ms);
}

static void finish_joining(struct elector *elector, int64_t now_ms)
{
    const struct schedule *schedule = &elector->schedule;
    if (!elector->joining || elector->session.id == 0 || !elector->view.caught_up ||
        !TAILQ_EMPTY(&elector->unreported) ||
        (schedule->calling && schedule->call.kind == CALL_REPORT))
        return;
    elector->joining = false;
    view_drop_old_rows(elector, now_ms);
}

static void finish_shutting_down(struct elector *elector, int64_t now_ms)
{
    if (!elector->shutting_down || elector->leadership_count > 0 || elector->done)
        return;
    claims_prune(elector);
    elector->give_up_at_ms = time_min(elector->give_up_at_ms, now_ms + GIVE_UP_AFTER_MS);
    elector->done = (elector->session.id == 0 && elector->session.retired_count == 0) ||
                    now_ms >= elector->give_up_at_ms;
}

void elector_step(struct elector *elector, int64_t now_ms)
{
    session_check(elector, now_ms);
    view_check(elector, now_ms);
    if (now_ms >= elector->sweep_at_ms)
        sweep(elector, now_ms);
    events_emit_deferred(elector, EVENT_NEW_SERVER, NULL);
    events_emit_deferred(elector, EVENT_SESSION_OPENED, NULL);
    events_emit_deferred(elector, EVENT_SESSION_LOST, elector->loss);
    events_emit_deferred(elector, EVENT_REJECTED, elector->refusal.text);
    do {
        for (struct group *group = NULL; (group = TAILQ_FIRST(&elector->awake));) {
            TAILQ_REMOVE(&elector->awake, group, awake_link);
            group->awake = false;
            machine_step(group, now_ms);
            peers_note_group(group);
            registry_review(group, now_ms);
        }
        finish_joining(elector, now_ms);
        events_emit_deferred(elector, EVENT_RENEWED, NULL);
    } while (!TAILQ_EMPTY(&elector->awake));
    registry_forget_unused(elector, now_ms);
    finish_shutting_down(elector, now_ms);
    elector->step_due = false;
}
