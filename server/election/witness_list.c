#include "election/witness_list.h"

#include "base/check.h"
#include "election/lease.h"

/* A contact is asked once per lease, and again sooner if it does not answer. */
#define REACHED_FOR_LEASES 2
/* Others may take this long to find the database after we have. */
#define HELP_LEASES 2

static bool is_on(const struct witness_list *list, int64_t session)
{
    for (size_t i = 0; i < list->count; i++)
        if (list->sessions[i] == session)
            return true;
    return false;
}

/* It is judged as of the last beat, so that the answer changes only with an event. */
static bool is_usable(const struct elector *elector, const struct contact *contact)
{
    int64_t since_ms = elector->session.beat_ms - REACHED_FOR_LEASES * elector->config.lease_ms;
    return contact->offered && contact->reached_ms >= since_ms;
}

/* The best of the first `count` contacts. */
static struct witness_list choose(const struct elector *elector, size_t count)
{
    const struct contact *contacts = elector->witnesses.contacts;
    struct witness_list list = {0};
    for (size_t i = 0; i < count && list.count < PROTOCOL_WITNESSES; i++)
        if (is_usable(elector, &contacts[i]))
            list.sessions[list.count++] = contacts[i].session;
    return list;
}

bool witness_list_wants(const struct elector *elector, size_t place)
{
    return elector->witnesses.contacts[place].offered &&
           choose(elector, place).count < PROTOCOL_WITNESSES;
}

bool witness_list_is_outdated(const struct elector *elector)
{
    const struct witnesses *witnesses = &elector->witnesses;
    struct witness_list best = choose(elector, witnesses->contact_count);
    bool same = best.count == witnesses->named.count;
    for (size_t i = 0; i < best.count; i++)
        same &= is_on(&witnesses->named, best.sessions[i]);
    return !same;
}

struct witness_list witness_list_name(struct elector *elector, int64_t now_ms)
{
    struct witnesses *witnesses = &elector->witnesses;
    /* In an outage a change could only add to those whom we need. */
    if (!witnesses->unanswered &&
        now_ms < lease_overdue_at_ms(elector->session.beat_ms, elector->config.lease_ms))
        witnesses->named = choose(elector, witnesses->contact_count);
    witnesses->unanswered = true;
    witnesses->may_ride &= witnesses->named.count > 0;
    for (size_t i = 0; i < witnesses->contact_count; i++)
        witnesses->contacts[i].needed |= is_on(&witnesses->named, witnesses->contacts[i].session);
    return witnesses->named;
}

/* Moves what is known of a session out of `old`, or begins anew. */
static struct contact take_contact(struct witnesses *old, const struct reply_owner *offer)
{
    for (size_t i = 0; i < old->contact_count; i++) {
        struct contact contact = old->contacts[i];
        if (contact.session == offer->session) {
            old->contacts[i] = (struct contact){0};
            return contact;
        }
    }
    struct contact contact = {.session = offer->session,
                              .asked_ms = TIME_LONG_AGO,
                              .reached_ms = TIME_LONG_AGO,
                              .confirmed_ms = TIME_LONG_AGO};
    replace_text(&contact.id, offer->id);
    replace_text(&contact.url, offer->url);
    return contact;
}

static void keep_contact(struct witnesses *witnesses, struct contact contact, bool offered)
{
    contact.offered = offered && contact.id && contact.url;
    contact.needed = is_on(&witnesses->named, contact.session);
    if (contact.offered || contact.needed) {
        CHECK(witnesses->contact_count < COUNT_OF(witnesses->contacts));
        witnesses->contacts[witnesses->contact_count++] = contact;
    } else {
        free(contact.id);
        free(contact.url);
    }
}

static void withdraw_offers(struct witnesses *witnesses, const struct reply *reply)
{
    for (size_t i = 0; i < witnesses->contact_count; i++)
        for (size_t j = 0; j < reply->gone_count; j++)
            witnesses->contacts[i].offered &= witnesses->contacts[i].session != reply->gone[j];
}

void witness_list_on_reply(struct elector *elector, const struct reply *reply, int64_t now_ms)
{
    struct witnesses *witnesses = &elector->witnesses;
    const struct call *call = &elector->schedule.call;
    withdraw_offers(witnesses, reply);
    if (call->kind != CALL_BEAT || call->session != elector->session.id || call->ride_out_ms == 0)
        return;
    if (now_ms >= lease_overdue_at_ms(elector->session.beat_ms, call->lease_ms))
        witnesses->helps_until_ms = now_ms + HELP_LEASES * call->lease_ms;

    /* The database has this beat's list now, and refuses every earlier beat. */
    struct witnesses old = *witnesses;
    witnesses->unanswered = false;
    witnesses->may_ride = witnesses->named.count > 0;
    witnesses->contact_count = 0;
    for (size_t i = 0; i < reply->offer_count && i < PROTOCOL_OFFERS; i++)
        keep_contact(witnesses, take_contact(&old, &reply->offers[i]), true);
    for (size_t i = 0; i < old.contact_count; i++)
        keep_contact(witnesses, old.contacts[i], false);
}

void witness_list_clear(struct elector *elector)
{
    struct witnesses *witnesses = &elector->witnesses;
    for (size_t i = 0; i < witnesses->contact_count; i++) {
        free(witnesses->contacts[i].id);
        free(witnesses->contacts[i].url);
    }
    *witnesses = (struct witnesses){.helps_until_ms = TIME_LONG_AGO};
}
