#include "rig.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/check.h"
#include "unit.h"

static int64_t no_wall_clock(void)
{
    return 0;
}

static int set_up(void **state, bool observe_all, int64_t ride_out_ms)
{
    struct rig *rig = check_alloc(calloc(1, sizeof *rig));
    const struct elector_config config = {.id = "a",
                                          .lease_ms = LEASE_MS,
                                          .ride_out_ms = ride_out_ms,
                                          .observe_all = observe_all,
                                          .wall_ms = no_wall_clock};
    rig->now_ms = 100000;
    rig->server = 1;
    rig->row = (struct reply_group){.name = "g", .behind_ms = PROTOCOL_NONE};
    rig->elector = elector_new(&config, rig->now_ms, NULL);
    rig->group = elector_group(rig->elector, "g", NULL);
    elector_set_notified(rig->elector, true);
    rig_run(rig, 0);
    *state = rig;
    return 0;
}

int rig_set_up(void **state)
{
    return set_up(state, true, 0);
}

int rig_set_up_for_own_groups(void **state)
{
    return set_up(state, false, 0);
}

int rig_set_up_to_ride(void **state)
{
    return set_up(state, true, RIDE_OUT_MS);
}

int rig_tear_down(void **state)
{
    struct rig *rig = *state;
    elector_free(rig->elector);
    free(rig);
    return 0;
}

bool rig_send(struct rig *rig)
{
    elector_step(rig->elector, rig->now_ms);
    const struct call *call = rig->call = elector_next_call(rig->elector, rig->now_ms);
    if (!call)
        return false;
    rig->calls[call->kind]++;
    rig->last[call->kind] = *call;
    if (call->kind == CALL_OPEN_SESSION)
        rig->session = call->session;
    if (call->kind == CALL_EXPIRE_SESSION && call->target_beat == rig->rival.beat)
        rig->rival.id = 0;
    if (call->kind == CALL_SETTLE && call->quiet_ms != PROTOCOL_NONE)
        rig->quiet_ms = call->quiet_ms;
    for (const struct claim *claim = call->claims;
         claim && claim < call->claims + call->claim_count; claim++) {
        rig->standing = claim->standing;
        rig->yields += claim->yield;
        if (claim->free != 0) {
            rig->freed = claim->free;
            (void)snprintf(rig->reason, sizeof rig->reason, "%s",
                           claim->reason ? claim->reason : "");
        }
    }
    return true;
}

void rig_reply(struct rig *rig)
{
    const struct reply_session sessions[] = {{.id = rig->session, .lease_ms = LEASE_MS},
                                             rig->rival};
    const struct reply_owner owner = {.session = RIVAL, .id = "b", .lease_ms = 60000};
    const int64_t rival = RIVAL;
    bool behind = rig->call->server == rig->server && rig->call->seen < rig->version;
    const struct reply reply = {
        .server = rig->server,
        .quiet_ms = rig->quiet_ms,
        .seen = behind && rig->withhold_row ? rig->call->seen : rig->version,
        .more = behind && rig->withhold_row,
        .retries = PROTOCOL_NONE,
        .sessions = sessions + (rig->session == 0),
        .session_count = (size_t)(rig->session != 0) + (size_t)(rig->rival.id != 0),
        .gone = &rival,
        .gone_count = rig->rival.id == 0,
        .groups = &rig->row,
        .group_count = behind && !rig->withhold_row,
        .owners = &owner,
        .owner_count = 1,
        .offers = &(struct reply_owner){.session = RIVAL, .id = "b", .url = "http://b"},
        .offer_count = rig->rival.id != 0,
    };
    rig->call = NULL;
    elector_on_reply(rig->elector, &reply, rig->now_ms);
}

void rig_run(struct rig *rig, int64_t duration_ms)
{
    for (int64_t end_ms = rig->now_ms + duration_ms;; rig->now_ms++) {
        for (int i = 0; i < 10 && elector_wake_at_ms(rig->elector, true) <= rig->now_ms; i++)
            if (rig_send(rig))
                rig_reply(rig);
        if (rig->now_ms == end_ms)
            return;
    }
}

void rig_stall(struct rig *rig, int64_t duration_ms)
{
    for (int64_t i = 0; i < duration_ms; i++)
        if (elector_wake_at_ms(rig->elector, false) <= ++rig->now_ms)
            elector_step(rig->elector, rig->now_ms);
}

void rig_set_row(struct rig *rig, int64_t main, int64_t guard, int64_t epoch)
{
    rig->row.main = main;
    rig->row.guard = guard;
    rig->row.epoch = epoch;
    elector_on_notice(rig->elector, &(struct notice){.version = ++rig->version}, rig->now_ms);
    rig_run(rig, 0);
}

void rig_grant(struct rig *rig, int64_t epoch)
{
    rig_set_row(rig, rig->session, rig->session, epoch);
}

static void start(void *user, int64_t epoch)
{
    struct worker *worker = user;
    worker->starts++;
    worker->epoch = epoch;
}

static void stop(void *user)
{
    struct worker *worker = user;
    worker->stops++;
    if (worker->closes_at_once)
        service_closed(worker->service);
}

static void removed(void *user)
{
    struct worker *worker = user;
    worker->removed = true;
}

void rig_add_worker(struct rig *rig, struct worker *worker, const char *name)
{
    static const struct service_ops ops = {
        .kind = "test", .start = start, .stop = stop, .removed = removed};
    worker->service = service_add(rig->group, name, &ops, worker, NULL);
    assert_non_null(worker->service);
    rig_run(rig, 0);
}

enum group_state rig_state(const struct rig *rig)
{
    return group_status(rig->group, rig->now_ms).state;
}

bool rig_leads(const struct rig *rig)
{
    return group_leads(rig->group, rig->now_ms);
}
