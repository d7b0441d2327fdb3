#include "election/peers.h"

#include <stdlib.h>

#include "election/events.h"
#include "election/lease.h"

/* Of the leaders that a node only stands by for, it watches those that follow it by id. The others
 * have other candidates and their neighbours. */
#define WATCHED_LEADERS 8

/* Where the session is among the peers, or belongs. */
static size_t place_of(const struct peers *peers, int64_t session)
{
    size_t low = 0;
    for (size_t high = peers->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (peers->list[middle].session < session)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct peer *peers_find(const struct elector *elector, int64_t session)
{
    const struct peers *peers = &elector->peers;
    size_t at = place_of(peers, session);
    return at < peers->count && peers->list[at].session == session ? &peers->list[at] : NULL;
}

static bool make_room(struct peers *peers, size_t more)
{
    if (peers->count + more <= peers->capacity)
        return true;
    size_t capacity = 2 * (peers->count + more);
    struct peer *list = reallocarray(peers->list, capacity, sizeof *list);
    if (!list)
        return false;
    peers->list = list;
    peers->capacity = capacity;
    return true;
}

static void stop_watch(struct peer *peer)
{
    peer->beat = PROTOCOL_NONE;
    peer->shown_ms = peer->beat_after_ms = TIME_LONG_AGO;
    peer->expire_at_ms = TIME_NEVER;
}

/* There must be room for one more. */
static struct peer *find_or_add(struct elector *elector, int64_t session)
{
    struct peers *peers = &elector->peers;
    struct peer *peer = &peers->list[place_of(peers, session)];
    struct peer *end = peers->list + peers->count;
    if (peer < end && peer->session == session)
        return peer;
    memmove(peer + 1, peer, (size_t)(end - peer) * sizeof *peer);
    peers->count++;
    *peer = (struct peer){.session = session, .lease_ms = elector->config.lease_ms};
    stop_watch(peer);
    return peer;
}

static void drop(struct peers *peers, struct peer *peer)
{
    free(peer->id);
    free(peer->url);
    peers->count--;
    memmove(peer, peer + 1, (size_t)(peers->list + peers->count - peer) * sizeof *peer);
}

void peers_free(struct elector *elector)
{
    struct peers *peers = &elector->peers;
    while (peers->count > 0)
        drop(peers, &peers->list[peers->count - 1]);
    free(peers->list);
}

void peers_restart_watch(struct elector *elector)
{
    for (size_t i = 0; i < elector->peers.count; i++)
        stop_watch(&elector->peers.list[i]);
}

static void watch(struct elector *elector, const struct reply_session *session, int64_t now_ms)
{
    struct peer *peer = find_or_add(elector, session->id);
    /* The last reply that showed it did not show a later beat, so any came after that call. */
    int64_t after_ms = peer->shown_ms;
    peer->shown_ms = elector->schedule.sent_ms;
    /* The lease can change alone, when we lose the session under which we were its witness. */
    if (session->beat != peer->beat || session->lease_ms != peer->lease_ms)
        peer->expire_at_ms = lease_expire_at_ms(now_ms, session->lease_ms);
    peer->lease_ms = session->lease_ms;
    if (session->beat == peer->beat)
        return;
    peer->progress_base_ms = session->beat == peer->beat + 1 ? peer->beat_after_ms : after_ms;
    peer->progress = session->progress;
    peer->progress.known &= peer->progress_base_ms != TIME_LONG_AGO;
    peer->seen = session->seen;
    peer->beat = session->beat;
    peer->beat_after_ms = after_ms;
}

static void learn_owner(struct elector *elector, const struct reply_owner *owner)
{
    struct peer *peer = find_or_add(elector, owner->session);
    if (peer->beat == PROTOCOL_NONE)
        peer->lease_ms = owner->lease_ms;
    if (!peer->id) {
        replace_text(&peer->id, owner->id);
        replace_text(&peer->url, owner->url);
    }
}

static void drop_gone(struct elector *elector, const struct reply *reply)
{
    bool leader_gone = false;
    for (size_t i = 0; i < reply->gone_count; i++) {
        struct peer *peer = peers_find(elector, reply->gone[i]);
        if (peer) {
            leader_gone |= peer->id != NULL;
            drop(&elector->peers, peer);
        }
    }
    struct group *group = leader_gone ? TAILQ_FIRST(&elector->groups) : NULL;
    for (; group; group = TAILQ_NEXT(group, link))
        if (group->row.guard != 0 && !peers_find(elector, group->row.guard))
            group_wake(group);
}

/* A counter that replies no longer show would seem to stand still. */
static void stop_idle_watches(struct elector *elector)
{
    struct peers *peers = &elector->peers;
    peers->shortest_lease_ms = elector->config.lease_ms;
    for (struct peer *peer = peers->list; peer < peers->list + peers->count; peer++) {
        if (!peer->asked_for && peer->shown_ms < elector->schedule.sent_ms - peer->lease_ms / 2)
            stop_watch(peer);
        if (peer->beat != PROTOCOL_NONE || peer->need >= NEED_STANDING_BY)
            peers->shortest_lease_ms = time_min(peers->shortest_lease_ms, peer->lease_ms);
    }
}

bool peers_on_reply(struct elector *elector, const struct reply *reply, int64_t now_ms)
{
    struct peers *peers = &elector->peers;
    if (!make_room(peers, 1 + reply->session_count + reply->owner_count))
        return false;
    for (size_t i = 0; i < peers->count; i++)
        peers->list[i].progress.known = false;
    for (size_t i = 0; i < reply->session_count; i++)
        watch(elector, &reply->sessions[i], now_ms);
    for (size_t i = 0; i < reply->owner_count; i++)
        learn_owner(elector, &reply->owners[i]);
    drop_gone(elector, reply);
    stop_idle_watches(elector);

    /* First come all that we ask for, and then the rest of the neighbours. */
    peers->ask_from = peers->left_out;
    peers->below = peers->left_out == 0 ? reply->more_below : 0;
    return true;
}

static void raise_need(struct peers *peers, struct peer *peer, enum need need)
{
    if (need > peer->need)
        peer->need = need;
    if (need >= NEED_STANDING_BY)
        peers->shortest_lease_ms = time_min(peers->shortest_lease_ms, peer->lease_ms);
}

void peers_note_group(const struct group *group)
{
    struct peer *peer = peers_find(group->elector, group->row.guard);
    enum need need = group->rank.fed_ms != TIME_NEVER ? NEED_EVERY_BEAT : NEED_STANDING_BY;
    if (!peer)
        return;
    need = group->candidate ? need : NEED_NAME;
    if (need > peer->groups_need)
        peer->groups_need = need;
    raise_need(&group->elector->peers, peer, need);
}

/* Looking at every group in each beat would slow a node that has very many. */
static void review_groups(struct elector *elector, int64_t now_ms)
{
    struct peers *peers = &elector->peers;
    if (now_ms < peers->review_groups_at_ms)
        return;
    peers->review_groups_at_ms = now_ms + elector->config.lease_ms;
    for (size_t i = 0; i < peers->count; i++)
        peers->list[i].groups_need = NEED_NOTHING;
    struct group *group = NULL;
    TAILQ_FOREACH (group, &elector->groups, link)
        peers_note_group(group);
}

void peers_review(struct elector *elector, int64_t now_ms)
{
    struct peers *peers = &elector->peers;
    review_groups(elector, now_ms);
    for (struct peer *peer = peers->list; peer < peers->list + peers->count; peer++)
        peer->need = peer->is_asker ? NEED_EVERY_BEAT : peer->groups_need;
    const struct witness_list *named = &elector->witnesses.named;
    for (size_t i = 0; i < named->count && make_room(peers, 1); i++)
        raise_need(peers, find_or_add(elector, named->sessions[i]), NEED_EVERY_BEAT);
    for (size_t i = peers->count; i-- > 0;)
        if (peers->list[i].need == NEED_NOTHING && peers->list[i].beat == PROTOCOL_NONE)
            drop(peers, &peers->list[i]);
}

struct peer *peers_note_asker(struct elector *elector, int64_t session)
{
    struct peers *peers = &elector->peers;
    struct peer *peer = peers_find(elector, session);
    if (!peer && peers->count < (size_t)2 * LIMIT_NODES && make_room(peers, 1))
        peer = find_or_add(elector, session);
    if (!peer)
        return NULL;
    peers->has_new_asker |= !peer->is_asker && peer->beat == PROTOCOL_NONE;
    peer->is_asker = true;
    raise_need(peers, peer, NEED_EVERY_BEAT);
    return peer->beat != PROTOCOL_NONE ? peer : NULL;
}

static void choose(struct elector *elector)
{
    struct peers *peers = &elector->peers;
    size_t first = place_of(peers, elector->session.id);
    size_t leaders = 0;
    for (size_t i = 0; i < peers->count; i++) {
        struct peer *peer = &peers->list[(first + i) % peers->count];
        peer->asked_for = !session_is_own(elector, peer->session) &&
                          (peer->need == NEED_EVERY_BEAT ||
                           (peer->need == NEED_STANDING_BY && leaders++ < WATCHED_LEADERS));
    }
}

void peers_ask(struct elector *elector, struct call *call)
{
    struct peers *peers = &elector->peers;
    choose(elector);
    if (call->kind == CALL_EXPIRE_SESSION)
        call->watch[call->watch_count++] = call->target;
    call->below = peers->below;
    peers->left_out = 0;
    peers->has_new_asker = false;
    size_t at = peers->below == 0 ? place_of(peers, peers->ask_from) : peers->count;
    for (; at < peers->count && peers->left_out == 0; at++) {
        const struct peer *peer = &peers->list[at];
        if (!peer->asked_for ||
            (call->kind == CALL_EXPIRE_SESSION && peer->session == call->target))
            continue;
        if (call->watch_count < PROTOCOL_WATCHED)
            call->watch[call->watch_count++] = peer->session;
        else
            peers->left_out = peer->session;
    }
}

bool peers_are_due(const struct elector *elector)
{
    const struct peers *peers = &elector->peers;
    return peers->ask_from != 0 || peers->below != 0 || peers->has_new_asker;
}

struct peer *peers_next_to_expire(const struct elector *elector)
{
    struct peer *next = NULL;
    for (size_t i = 0; i < elector->peers.count; i++) {
        struct peer *peer = &elector->peers.list[i];
        if (peer->expire_at_ms < (next ? next->expire_at_ms : TIME_NEVER) &&
            !session_is_own(elector, peer->session))
            next = peer;
    }
    return next;
}
