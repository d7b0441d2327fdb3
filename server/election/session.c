#include "election/session.h"

#include <string.h>

#include "election/events.h"
#include "election/leadership.h"
#include "election/lease.h"
#include "election/witness_list.h"

static void forget_retired(struct session *session, size_t at)
{
    session->retired_count--;
    memmove(&session->retired[at], &session->retired[at + 1],
            (session->retired_count - at) * sizeof session->retired[0]);
}

static void lose_session(struct elector *elector, const char *why)
{
    struct session *session = &elector->session;
    struct retired retired = {.id = session->id, .stopped_ms = session->stopped_ms};
    memcpy(retired.failure, session->failure, sizeof retired.failure);
    struct group *group = NULL;
    TAILQ_FOREACH (group, &elector->groups, link) {
        if (group_in_leadership(group) && group->leadership.session == session->id)
            retired.leadership_count++;
        leadership_lose(group);
        group->told = (struct told){0};
        group->release.epoch = 0;
        group_wake(group);
    }
    /* One that we forget expires like any other node's. */
    if (session->retired_count == RETIRED_SESSIONS)
        forget_retired(session, 0);
    session->retired[session->retired_count++] = retired;
    session->id = 0;
    witness_list_clear(elector);
    elector->joining = true;
    elector->loss = why;
    events_defer(elector, EVENT_SESSION_LOST);
}

int64_t session_wake_at_ms(const struct elector *elector)
{
    const struct session *session = &elector->session;
    if (session->id == 0)
        return TIME_NEVER;
    return session->lapsed ? lease_kill_at_ms(session->renewed_ms, elector->config.lease_ms)
                           : lease_stop_at_ms(session->renewed_ms, elector->config.lease_ms);
}

void session_check(struct elector *elector, int64_t now_ms)
{
    if (!elector->session.lapsed && now_ms >= session_wake_at_ms(elector)) {
        elector->session.lapsed = true;
        struct group *group = NULL;
        TAILQ_FOREACH (group, &elector->groups, link)
            leadership_check_deadline(group, now_ms);
        elector_wake_groups(elector);
    }
    if (now_ms >= session_wake_at_ms(elector))
        lose_session(elector, "the lease ran out before it could be renewed");
}

bool session_is_riding(const struct elector *elector)
{
    return elector->session.renewed_ms > elector->session.beat_ms;
}

void session_set_jeopardy(struct elector *elector, bool in_jeopardy)
{
    if (elector->session.in_jeopardy != in_jeopardy)
        elector_wake_groups(elector);
    elector->session.in_jeopardy = in_jeopardy;
}

void session_extend(struct elector *elector, int64_t from_ms)
{
    struct session *session = &elector->session;
    if (session->lapsed)
        elector_wake_groups(elector); /* a guard may be waiting for a fresh lease */
    session->lapsed = false;
    session->renewed_ms = time_max(session->renewed_ms, from_ms);
    events_defer(elector, EVENT_RENEWED);
}

static void renew(struct elector *elector, int64_t now_ms)
{
    struct session *session = &elector->session;
    session_extend(elector, elector->schedule.sent_ms);
    session->failure[0] = '\0';
    session->beat_ms = elector->schedule.sent_ms;
    session->answered_ms = now_ms;
    session_set_jeopardy(elector, false);
}

static void note_closed(struct session *session, int64_t id)
{
    if (id == session->id)
        session->id = 0;
    for (size_t i = 0; i < session->retired_count; i++)
        if (session->retired[i].id == id)
            forget_retired(session, i);
}

void session_on_reply(struct elector *elector, const struct reply *reply, int64_t now_ms)
{
    struct session *session = &elector->session;
    const struct call *call = &elector->schedule.call;
    bool listed = false;
    for (size_t i = 0; i < reply->session_count; i++)
        listed |= reply->sessions[i].id == call->session;
    if (call->kind == CALL_CLOSE_SESSION)
        note_closed(session, call->target);
    if (call->kind == CALL_OPEN_SESSION && listed) {
        session->id = call->session;
        events_defer(elector, EVENT_SESSION_OPENED);
        elector_wake_groups(elector);
    }
    if (session->id == 0 || call->session != session->id)
        return;
    if (!listed)
        lose_session(elector, "the database no longer has it");
    else if (call->kind == CALL_BEAT || call->kind == CALL_OPEN_SESSION)
        renew(elector, now_ms);
}

void session_end_leadership(struct elector *elector, int64_t id, int64_t stopped_ms)
{
    struct session *session = &elector->session;
    if (id == session->id)
        session->stopped_ms = stopped_ms;
    for (size_t i = 0; i < session->retired_count; i++) {
        if (session->retired[i].id == id) {
            session->retired[i].leadership_count--;
            session->retired[i].stopped_ms = time_max(session->retired[i].stopped_ms, stopped_ms);
        }
    }
}

void session_describe_end(const struct elector *elector, struct call *call, int64_t now_ms)
{
    const struct session *session = &elector->session;
    call->reason = "resigned";
    call->brief = elector->skips_last_news && call->target == session->id;
    call->stopped_ms = now_ms - session->stopped_ms;
    for (size_t i = 0; i < session->retired_count; i++) {
        const struct retired *retired = &session->retired[i];
        if (retired->id == call->target) {
            call->reason = "lease_expired";
            call->detail = retired->failure[0] != '\0' ? retired->failure : NULL;
            call->stopped_ms = now_ms - retired->stopped_ms;
        }
    }
}

int64_t session_to_close(const struct elector *elector)
{
    const struct session *session = &elector->session;
    for (size_t i = 0; i < session->retired_count; i++)
        if (session->retired[i].leadership_count == 0)
            return session->retired[i].id;
    bool finished = elector->shutting_down && elector->leadership_count == 0 &&
                    TAILQ_EMPTY(&elector->unreported);
    return finished ? session->id : 0;
}
