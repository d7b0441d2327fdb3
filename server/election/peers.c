#include "election/peers.h"

#include <stdlib.h>

#include "election/events.h"
#include "election/lease.h"

static int compare_session(const void *key, const void *element)
{
    int64_t session = *(const int64_t *)key;
    const struct peer *peer = element;
    return (session > peer->session) - (session < peer->session);
}

struct peer *peers_find(const struct elector *elector, int64_t session)
{
    if (elector->peer_count == 0)
        return NULL;
    return bsearch(&session, elector->peers, elector->peer_count, sizeof *elector->peers,
                   compare_session);
}

static void watch(const struct elector *elector, struct peer *peer,
                  const struct reply_session *session, int64_t now_ms)
{
    peer->progress.known = false;
    /* The lease can change alone, when we lose the session under which we were its witness. */
    if (session->beat != peer->beat || session->lease_ms != peer->lease_ms)
        peer->expire_at_ms = lease_expire_at_ms(now_ms, session->lease_ms);
    peer->lease_ms = session->lease_ms;
    if (session->beat == peer->beat)
        return;
    /* The last reply did not show this beat, so it committed after that call was sent. */
    int64_t after_ms = elector->view.heard_ms;
    peer->progress_base_ms = session->beat == peer->beat + 1 ? peer->beat_after_ms : after_ms;
    peer->progress = session->progress;
    peer->progress.known &= peer->progress_base_ms != TIME_LONG_AGO;
    peer->seen = session->seen;
    peer->beat = session->beat;
    peer->beat_after_ms = after_ms;
}

void peers_restart_watch(struct elector *elector)
{
    for (size_t i = 0; i < elector->peer_count; i++) {
        elector->peers[i].beat = PROTOCOL_NONE;
        elector->peers[i].beat_after_ms = TIME_LONG_AGO;
    }
}

bool peers_free(struct elector *elector)
{
    bool named = false;
    for (size_t i = 0; i < elector->peer_count; i++) {
        named |= elector->peers[i].id != NULL;
        free(elector->peers[i].id);
        free(elector->peers[i].url);
    }
    free(elector->peers);
    return named;
}

static void learn_names(const struct elector *elector, const struct reply *reply)
{
    for (size_t i = 0; i < reply->owner_count; i++) {
        struct peer *peer = peers_find(elector, reply->owners[i].session);
        if (peer && !peer->id) {
            replace_text(&peer->id, reply->owners[i].id);
            replace_text(&peer->url, reply->owners[i].url);
        }
    }
}

bool peers_on_reply(struct elector *elector, const struct reply *reply, int64_t now_ms)
{
    struct peer *peers = calloc(reply->session_count + 1, sizeof *peers);
    if (!peers)
        return false;
    elector->shortest_lease_ms = elector->config.lease_ms;
    for (size_t i = 0; i < reply->session_count; i++) {
        const struct reply_session *session = &reply->sessions[i];
        struct peer *old = peers_find(elector, session->id);
        if (old) {
            peers[i] = *old;
            old->id = old->url = NULL;
        } else {
            peers[i] = (struct peer){
                .session = session->id, .beat = PROTOCOL_NONE, .beat_after_ms = TIME_LONG_AGO};
        }
        watch(elector, &peers[i], session, now_ms);
        elector->shortest_lease_ms = time_min(elector->shortest_lease_ms, session->lease_ms);
    }
    bool leader_gone = peers_free(elector);
    elector->peers = peers;
    elector->peer_count = reply->session_count;
    learn_names(elector, reply);

    struct group *group = leader_gone ? TAILQ_FIRST(&elector->groups) : NULL;
    for (; group; group = TAILQ_NEXT(group, link))
        if (group->row.guard != 0 && !peers_find(elector, group->row.guard))
            group_wake(group);
    return true;
}

struct peer *peers_next_to_expire(const struct elector *elector)
{
    struct peer *next = NULL;
    for (size_t i = 0; i < elector->peer_count; i++) {
        struct peer *peer = &elector->peers[i];
        if ((!next || peer->expire_at_ms < next->expire_at_ms) &&
            !session_is_own(elector, peer->session))
            next = peer;
    }
    return next;
}
