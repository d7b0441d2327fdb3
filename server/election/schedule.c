#include "election/schedule.h"

#include <stdio.h>

#include "base/check.h"
#include "election/claims.h"
#include "election/events.h"
#include "election/lease.h"
#include "election/peers.h"
#include "election/progress.h"
#include "election/session.h"
#include "election/state.h"
#include "election/view.h"
#include "election/witness_list.h"

#define SESSION_ID_BITS 52 /* exact in JSON */
#define PATIENT_CALL_MS 2000
#define FAST_POLL_MIN_MS 25
#define EARLY_BEAT_MS 20 /* leaves the processor to the services that are starting */
#define EARLY_BEAT_GROUPS_PER_MS 100
#define CATCH_UP_MS_PER_NODE 2
#define SETTLE_STEP_MS 10
#define SETTLE_PAUSE_MAX_MS 100

/* The calls other than renewals, in order of urgency. */
static const enum call_kind work[] = {CALL_CLOSE_SESSION, CALL_EXPIRE_SESSION, CALL_REPORT,
                                      CALL_SETTLE, CALL_POLL};

/* SplitMix64. */
static int64_t new_session_id(struct elector *elector)
{
    uint64_t mixed = elector->random += 0x9e3779b97f4a7c15U;
    mixed = (mixed ^ (mixed >> 30U)) * 0xbf58476d1ce4e5b9U;
    mixed = (mixed ^ (mixed >> 27U)) * 0x94d049bb133111ebU;
    return (int64_t)((mixed ^ (mixed >> 31U)) >> (64U - SESSION_ID_BITS)) + 1;
}

/* A beat looks at every group, so a node that is taking over very many sends fewer early ones. */
static int64_t early_beat_pause_ms(const struct elector *elector)
{
    return time_max(lease_pause_ms(elector->config.lease_ms),
                    (int64_t)elector->group_count / EARLY_BEAT_GROUPS_PER_MS);
}

static int64_t renew_at_ms(const struct elector *elector)
{
    const struct session *session = &elector->session;
    int64_t after_ms = elector->schedule.renew_after_ms;
    if (session->id == 0)
        return elector->shutting_down ? TIME_NEVER : after_ms;
    if (session->in_jeopardy)
        return after_ms;
    int64_t lease_ms = elector->config.lease_ms;
    int64_t at_ms = lease_beat_at_ms(session->beat_ms, lease_ms);
    /* A handover waits for the beat that shows that the new leader has read its grant. */
    if (session->began_ms != 0)
        at_ms = time_min(at_ms, time_max(session->began_ms + EARLY_BEAT_MS,
                                         session->beat_ms + early_beat_pause_ms(elector)));
    if (witness_list_is_outdated(elector))
        at_ms = time_min(at_ms, session->beat_ms + lease_pause_ms(lease_ms));
    return time_max(after_ms, at_ms);
}

static bool is_behind(const struct elector *elector)
{
    return !elector->view.caught_up || elector->schedule.version_noticed > elector->view.seen;
}

/* To take over within 1.3 leases, we must see each beat that we watch within a fifth. */
static int64_t poll_at_ms(const struct elector *elector)
{
    const struct schedule *schedule = &elector->schedule;
    if (is_behind(elector) || peers_are_due(elector))
        return TIME_LONG_AGO;
    int64_t lease_ms = elector->peers.shortest_lease_ms;
    if (schedule->notified)
        return time_min(lease_beat_at_ms(schedule->sent_ms, lease_ms), schedule->catch_up_at_ms);
    return schedule->sent_ms + time_max(lease_pause_ms(lease_ms), FAST_POLL_MIN_MS);
}

static int64_t work_at_ms(const struct elector *elector, enum call_kind kind)
{
    const struct schedule *schedule = &elector->schedule;
    const struct peer *peer = NULL;
    int64_t at_ms = TIME_NEVER;
    if (kind == CALL_CLOSE_SESSION)
        at_ms = session_to_close(elector) != 0 ? TIME_LONG_AGO : TIME_NEVER;
    else if (elector->session.id == 0)
        at_ms = TIME_NEVER;
    else if (kind == CALL_EXPIRE_SESSION && (peer = peers_next_to_expire(elector)))
        at_ms = peer->expire_at_ms;
    else if (kind == CALL_REPORT && !TAILQ_EMPTY(&elector->unreported))
        at_ms = schedule->report_after_ms;
    else if (kind == CALL_SETTLE)
        at_ms = schedule->work_noticed ? TIME_LONG_AGO : schedule->settle_at_ms;
    else if (kind == CALL_POLL)
        at_ms = poll_at_ms(elector);
    if (schedule->retries[kind].at_ms != 0)
        at_ms = time_max(at_ms, schedule->retries[kind].at_ms);
    return time_max(at_ms, schedule->work_after_ms);
}

int64_t elector_wake_at_ms(const struct elector *elector, bool can_call)
{
    if (elector->step_due || elector->deferred_events != 0 || !TAILQ_EMPTY(&elector->awake))
        return TIME_LONG_AGO;
    if (elector->done)
        return TIME_NEVER;
    int64_t at_ms = time_min(session_wake_at_ms(elector), elector->sweep_at_ms);
    at_ms = time_min(at_ms, elector->give_up_at_ms);
    if (!elector->view.cut_off)
        at_ms = time_min(at_ms, elector->view.cut_off_at_ms);
    for (size_t i = 0; can_call && i < COUNT_OF(work); i++)
        at_ms = time_min(at_ms, work_at_ms(elector, work[i]));
    return can_call ? time_min(at_ms, renew_at_ms(elector)) : at_ms;
}

static bool must_renew(const struct elector *elector, int64_t now_ms)
{
    return !elector->schedule.just_renewed && now_ms >= renew_at_ms(elector);
}

bool elector_has_urgent_call(const struct elector *elector, int64_t now_ms)
{
    if (elector->done)
        return false;
    for (size_t i = 0; i < COUNT_OF(work); i++)
        if ((work[i] != CALL_POLL || is_behind(elector)) && now_ms >= work_at_ms(elector, work[i]))
            return true;
    return must_renew(elector, now_ms) || elector_wake_at_ms(elector, false) == TIME_LONG_AGO;
}

int64_t elector_call_timeout_ms(const struct elector *elector)
{
    int64_t lease_ms = elector->config.lease_ms;
    int64_t timeout_ms = lease_call_timeout_ms(lease_ms);
    if (elector->session.id == 0)
        return time_max(timeout_ms, PATIENT_CALL_MS);
    /* A new server's first call can be slow, and would otherwise be cut short until the ride ends.
     * A call that hangs must still end well within the time for which witnesses go on helping. */
    if (session_is_riding(elector) && elector->schedule.failing)
        return time_max(timeout_ms, time_min(PATIENT_CALL_MS, lease_ms));
    return timeout_ms;
}

/* A beat goes first, but not twice in a row: slow beats must leave room for the rest. */
static bool choose(const struct elector *elector, int64_t now_ms, enum call_kind *kind)
{
    for (size_t i = 0; i < COUNT_OF(work) && !must_renew(elector, now_ms); i++) {
        *kind = work[i];
        if (*kind == CALL_POLL && elector->view.caught_up && now_ms >= renew_at_ms(elector))
            break;
        if (now_ms >= work_at_ms(elector, *kind))
            return true;
    }
    *kind = elector->session.id == 0 ? CALL_OPEN_SESSION : CALL_BEAT;
    return now_ms >= renew_at_ms(elector);
}

static void fill_in(struct elector *elector, struct call *call, int64_t now_ms)
{
    struct peer *peer = NULL;
    switch (call->kind) {
    case CALL_OPEN_SESSION:
        call->session = new_session_id(elector);
        call->id = elector->config.id;
        call->url = elector->config.url;
        call->uptime_ms = now_ms - elector->started_ms;
        break;
    case CALL_BEAT:
        call->progress = progress_describe(elector, now_ms);
        call->witnesses = witness_list_name(elector, now_ms);
        elector->session.answered_ms = TIME_NEVER;
        elector->session.began_ms = 0;
        peers_review(elector, now_ms);
        break;
    case CALL_REPORT:
        call->claims = elector->schedule.claims;
        call->claim_count = claims_collect(elector, now_ms);
        call->stopping = elector->shutting_down;
        break;
    case CALL_SETTLE:
        if (elector->view.quiet_until_ms != TIME_NEVER)
            call->quiet_ms = time_max(elector->view.quiet_until_ms - now_ms, 0);
        break;
    case CALL_EXPIRE_SESSION:
        peer = peers_next_to_expire(elector);
        call->target = peer->session;
        call->target_beat = peer->beat;
        peer->expire_at_ms = now_ms + lease_pause_ms(peer->lease_ms);
        break;
    case CALL_CLOSE_SESSION:
        call->target = session_to_close(elector);
        session_describe_end(elector, call, now_ms);
        break;
    case CALL_POLL:
        break;
    }
}

const struct call *elector_next_call(struct elector *elector, int64_t now_ms)
{
    struct schedule *schedule = &elector->schedule;
    CHECK(!schedule->calling);
    enum call_kind kind = CALL_POLL;
    if (elector->done || elector_wake_at_ms(elector, false) == TIME_LONG_AGO ||
        !choose(elector, now_ms, &kind))
        return NULL;
    schedule->call = (struct call){
        .kind = kind,
        .session = elector->session.id,
        .number = schedule->call.number + 1,
        .server = elector->view.server,
        .seen = elector->view.seen,
        .lease_ms = elector->config.lease_ms,
        .ride_out_ms = elector->config.ride_out_ms,
        .quiet_ms = PROTOCOL_NONE,
    };
    fill_in(elector, &schedule->call, now_ms);
    peers_ask(elector, &schedule->call);
    schedule->calling = true;
    schedule->sent_ms = now_ms;
    schedule->just_renewed = false;
    /* Whatever has been noticed so far has committed, so the reply will show it. */
    schedule->version_noticed = 0;
    schedule->work_noticed = false;
    schedule->catch_up_at_ms = TIME_NEVER;
    return &schedule->call;
}

static void plan_settling(struct elector *elector, const struct reply *reply, int64_t now_ms)
{
    struct schedule *schedule = &elector->schedule;
    int64_t beat_at_ms = lease_beat_at_ms(now_ms, elector->config.lease_ms);
    int64_t at_ms = TIME_NEVER;
    if (reply->retries != PROTOCOL_NONE)
        at_ms = now_ms + time_min(SETTLE_STEP_MS * reply->retries, SETTLE_PAUSE_MAX_MS);
    /* Counting down as we go lets nodes that live for less than the quiet period add up. */
    if (reply->quiet_ms > 0)
        at_ms = time_min(at_ms, time_min(elector->view.quiet_until_ms, beat_at_ms));
    bool planned = schedule->call.kind != CALL_SETTLE && at_ms != TIME_NEVER;
    schedule->settle_at_ms = planned ? time_min(schedule->settle_at_ms, at_ms) : at_ms;
}

static void on_refusal(struct elector *elector, const char *refusal, int64_t now_ms)
{
    if (elector->refusal.kind == ERROR_NONE)
        events_defer(elector, EVENT_REJECTED);
    error_set(&elector->refusal, ERROR_LIMIT, "%s", refusal);
    elector->schedule.renew_after_ms = now_ms + elector->config.lease_ms;
}

void elector_on_reply(struct elector *elector, const struct reply *reply, int64_t now_ms)
{
    struct schedule *schedule = &elector->schedule;
    CHECK(schedule->calling);
    if (reply->refusal) {
        schedule->calling = false;
        on_refusal(elector, reply->refusal, now_ms);
        return;
    }
    session_check(elector, now_ms);
    view_check(elector, now_ms);
    if (reply->server != elector->view.server)
        view_on_new_server(elector, reply);
    if (!peers_on_reply(elector, reply, now_ms)) {
        elector_on_failure(elector, now_ms);
        return;
    }
    claims_conclude(elector, reply, now_ms);
    witness_list_on_reply(elector, reply, now_ms);
    session_on_reply(elector, reply, now_ms);
    view_on_reply(elector, reply, now_ms);
    plan_settling(elector, reply, now_ms);
    schedule->calling = false;
    schedule->failing = false;
    schedule->retries[schedule->call.kind] = (struct retry){0};
    schedule->just_renewed = call_is_renewal(&schedule->call) && elector->session.id != 0 &&
                             now_ms >= renew_at_ms(elector);
    elector->step_due = true;
    elector->refusal.kind = ERROR_NONE;
    if (schedule->call.kind == CALL_REPORT)
        elector->give_up_at_ms = TIME_NEVER;
}

void elector_on_busy(struct elector *elector, int64_t now_ms)
{
    struct schedule *schedule = &elector->schedule;
    CHECK(schedule->calling);
    int64_t after_ms = now_ms + lease_pause_ms(elector->config.lease_ms);
    if (!call_is_renewal(&schedule->call))
        schedule->work_after_ms = after_ms;
    else if (schedule->failing)
        schedule->renew_after_ms = after_ms;
    if (schedule->call.kind == CALL_BEAT)
        session_set_jeopardy(elector, true);
    claims_conclude(elector, NULL, now_ms);
    schedule->calling = false;
    schedule->failing = true;
}

void elector_on_error(struct elector *elector, const char *cause, bool by_request, int64_t now_ms)
{
    struct schedule *schedule = &elector->schedule;
    int64_t lease_ms = elector->config.lease_ms;
    CHECK(schedule->calling && !call_is_renewal(&schedule->call));
    error_set(&elector->refusal, ERROR_REFUSED, "%s", cause);
    if (by_request && schedule->call.kind == CALL_REPORT) {
        claims_isolate(elector, elector->refusal.text, now_ms);
    } else {
        claims_conclude(elector, NULL, now_ms);
        if (retry_later(&schedule->retries[schedule->call.kind], lease_pause_ms(lease_ms), lease_ms,
                        now_ms))
            events_defer(elector, EVENT_REJECTED);
    }
    schedule->calling = false;
}

void elector_on_failure(struct elector *elector, int64_t now_ms)
{
    if (elector->schedule.calling)
        elector_on_busy(elector, now_ms);
    elector->schedule.just_renewed = false;
    session_set_jeopardy(elector, true);
}

void elector_note_failure(struct elector *elector, const char *cause, int64_t now_ms)
{
    struct session *session = &elector->session;
    /* A call that fails after the moment to stop is not why the lease lapsed: the node may have
     * been frozen. */
    if (now_ms >= lease_stop_at_ms(session->renewed_ms, elector->config.lease_ms))
        return;
    (void)snprintf(session->failure, sizeof session->failure, "database unavailable: %s", cause);
    /* Every encoding of a database can store ASCII. */
    for (char *at = session->failure; *at != '\0'; at++)
        if (*at < ' ' || *at > '~')
            *at = '?';
}

static bool concerns_us(const struct elector *elector, const struct notice *notice)
{
    for (size_t i = 0; i < notice->concerned_count; i++)
        if (session_is_own(elector, notice->concerned[i]))
            return true;
    return notice->node_count <= 0;
}

void elector_on_notice(struct elector *elector, const struct notice *notice, int64_t now_ms)
{
    struct schedule *schedule = &elector->schedule;
    if (concerns_us(elector, notice)) {
        schedule->work_noticed |= notice->version == 0;
        schedule->version_noticed = time_max(schedule->version_noticed, notice->version);
    } else if (notice->version == 0 || notice->version > elector->view.seen) {
        /* A quarter of a millisecond per node is left to those concerned. The ids are random. */
        int64_t nodes = time_min(notice->node_count, LIMIT_NODES);
        int64_t delay_ms = nodes / 4 + elector->session.id % (CATCH_UP_MS_PER_NODE * nodes);
        schedule->catch_up_at_ms = time_min(schedule->catch_up_at_ms, now_ms + delay_ms);
    }
}

void elector_set_notified(struct elector *elector, bool notified)
{
    elector->schedule.notified = notified;
}

int64_t elector_hurry_from_ms(const struct elector *elector)
{
    if (!session_is_riding(elector))
        return TIME_LONG_AGO;
    return lease_beat_at_ms(elector->session.renewed_ms, elector->config.lease_ms);
}

int64_t elector_hurry_until_ms(const struct elector *elector)
{
    if (elector->session.id == 0)
        return TIME_LONG_AGO;
    return lease_kill_at_ms(elector->session.renewed_ms, elector->config.lease_ms);
}
