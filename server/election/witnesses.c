#include "election/witnesses.h"

#include "election/lease.h"
#include "election/peers.h"
#include "election/session.h"
#include "election/state.h"
#include "election/view.h"
#include "election/witness_list.h"

/* A witness may find its own beat overdue only at half of our lease, and we stop at 70%. So until
 * it first confirms, it is asked often enough to leave 15% for a slow answer. */
#define URGENT_ASKS_PER_LEASE 40
#define ASKS_PER_LEASE 10

static int64_t overdue_at_ms(const struct elector *elector)
{
    return lease_overdue_at_ms(elector->session.beat_ms, elector->config.lease_ms);
}

/* The latest moment from which the lease may count without another beat. */
static int64_t ride_end_ms(const struct elector *elector)
{
    return elector->session.beat_ms + elector->config.ride_out_ms;
}

static int64_t ask_at_ms(const struct elector *elector, size_t place)
{
    const struct contact *contact = &elector->witnesses.contacts[place];
    int64_t at_ms = TIME_NEVER;
    if (witness_list_wants(elector, place))
        at_ms = contact->asked_ms + contact->pause_ms;
    if (contact->needed && elector->witnesses.may_ride &&
        elector->session.renewed_ms < ride_end_ms(elector)) {
        bool confirms = contact->confirmed_ms >= overdue_at_ms(elector);
        int64_t pause_ms =
            elector->config.lease_ms / (confirms ? ASKS_PER_LEASE : URGENT_ASKS_PER_LEASE);
        at_ms = time_min(at_ms, time_max(overdue_at_ms(elector), contact->asked_ms + pause_ms));
    }
    return elector->session.id != 0 ? at_ms : TIME_NEVER;
}

int64_t elector_ask_at_ms(const struct elector *elector)
{
    int64_t at_ms = TIME_NEVER;
    for (size_t i = 0; i < elector->witnesses.contact_count; i++)
        at_ms = time_min(at_ms, ask_at_ms(elector, i));
    return at_ms;
}

static struct witness describe(const struct contact *contact)
{
    return (struct witness){contact->session, contact->id, contact->url};
}

bool elector_next_ask(struct elector *elector, int64_t now_ms, struct ask *ask, struct witness *to)
{
    int64_t lease_ms = elector->config.lease_ms;
    for (size_t i = 0; i < elector->witnesses.contact_count; i++) {
        struct contact *contact = &elector->witnesses.contacts[i];
        if (now_ms < ask_at_ms(elector, i))
            continue;
        bool was_answered = contact->reached_ms == contact->asked_ms;
        contact->pause_ms =
            was_answered ? lease_ms / ASKS_PER_LEASE : time_min(2 * contact->pause_ms, lease_ms);
        contact->asked_ms = now_ms;
        *ask = (struct ask){elector->session.id, contact->session, now_ms};
        *to = describe(contact);
        return true;
    }
    return false;
}

static void count_confirmations(struct elector *elector)
{
    const struct witnesses *witnesses = &elector->witnesses;
    int64_t from_ms = ride_end_ms(elector);
    for (size_t i = 0; i < witnesses->contact_count; i++)
        if (witnesses->contacts[i].needed)
            from_ms = time_min(from_ms, witnesses->contacts[i].confirmed_ms);
    if (!witnesses->may_ride || from_ms <= elector->session.renewed_ms)
        return;
    session_extend(elector, from_ms);
    session_set_jeopardy(elector, true);
    /* The rows go on naming the leaders, who ride as we do. */
    if (!elector->view.cut_off)
        elector->view.cut_off_at_ms =
            time_max(elector->view.cut_off_at_ms, from_ms + elector->config.lease_ms);
}

void elector_on_verdict(struct elector *elector, const struct ask *ask, enum verdict verdict,
                        int64_t now_ms)
{
    /* What has lapsed by now stays so. */
    session_check(elector, now_ms);
    view_check(elector, now_ms);
    if (ask->asker != elector->session.id ||
        (verdict != VERDICT_CONFIRMED && verdict != VERDICT_HAS_DATABASE))
        return;
    for (size_t i = 0; i < elector->witnesses.contact_count; i++) {
        struct contact *contact = &elector->witnesses.contacts[i];
        if (contact->session != ask->witness)
            continue;
        contact->reached_ms = time_max(contact->reached_ms, ask->sent_ms);
        contact->pause_ms = elector->config.lease_ms;
        if (verdict == VERDICT_CONFIRMED)
            contact->confirmed_ms = time_max(contact->confirmed_ms, ask->sent_ms);
    }
    if (now_ms >= overdue_at_ms(elector))
        count_confirmations(elector);
}

enum verdict elector_on_ask(struct elector *elector, const struct ask *ask, int64_t now_ms)
{
    const struct session *session = &elector->session;
    int64_t lease_ms = elector->config.lease_ms;
    if (session->id == 0 || ask->witness != session->id || elector->config.ride_out_ms == 0)
        return VERDICT_OTHER_SESSION;
    if (now_ms >= lease_stop_at_ms(session->renewed_ms, lease_ms) ||
        (elector->shutting_down && elector->leadership_count == 0))
        return VERDICT_LAPSED;
    struct peer *peer = peers_note_asker(elector, ask->asker);
    if (!peer)
        return VERDICT_UNKNOWN_ASKER;
    /* A node that is cut off alone should be replaced. */
    if (now_ms < overdue_at_ms(elector) && now_ms >= elector->witnesses.helps_until_ms)
        return VERDICT_HAS_DATABASE;
    /* The database offers a node only witnesses that have its lease. */
    peer->expire_at_ms = time_max(peer->expire_at_ms, lease_expire_at_ms(now_ms, lease_ms));
    return VERDICT_CONFIRMED;
}

struct ride_status elector_ride_status(const struct elector *elector, int64_t now_ms)
{
    const struct witnesses *witnesses = &elector->witnesses;
    int64_t lease_ms = elector->config.lease_ms;
    struct ride_status status = {0};
    if (elector->session.id == 0)
        return status;
    for (size_t i = 0; i < witnesses->contact_count; i++)
        if (witnesses->contacts[i].needed)
            status.witnesses[status.witness_count++] = describe(&witnesses->contacts[i]);
    if (now_ms >= lease_stop_at_ms(elector->session.renewed_ms, lease_ms))
        return status;
    status.riding = session_is_riding(elector);
    if (witnesses->may_ride)
        status.left_ms = lease_stop_at_ms(ride_end_ms(elector), lease_ms) - now_ms;
    return status;
}
