/* What a node says to the database, and hears back. store/calls.c puts these on the wire; the
 * function of the same name in sql/ answers each. Sessions, servers and epochs are never 0. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define PROTOCOL_NONE (-1) /* for a duration or count that is absent */
#define PROTOCOL_CLAIMS 100
#define PROTOCOL_LAGGARDS 4
#define PROTOCOL_WITNESSES 3
#define PROTOCOL_OFFERS 8
#define PROTOCOL_WATCHED 16
#define PROTOCOL_CONCERNED 100
#define PROTOCOL_LAG_MAX_MS INT64_C(1000000000000) /* stands for "never kept up" */

enum call_kind {
    CALL_OPEN_SESSION,
    CALL_BEAT,
    CALL_POLL,
    CALL_REPORT,
    CALL_SETTLE, /* carries on elections that an earlier call could not finish */
    CALL_EXPIRE_SESSION,
    CALL_CLOSE_SESSION,
};

enum standing {
    STANDING_LEAVING,
    STANDING_FAILING,
    STANDING_READY,
    STANDING_INELIGIBLE, /* not to be elected; if it leads, only until another can */
};

/* A node's whole standing in one group. */
struct claim {
    const char *name;
    enum standing standing;
    int32_t priority;
    int64_t period_ms;
    int64_t feed_timeout_ms;
    int64_t rebalance_after_ms; /* 0 for off */
    const char *settings;       /* a JSON object, or NULL */
    const char *probes;         /* the same */
    int64_t highest_epoch;
    int64_t fed_ms;  /* since its first input, or PROTOCOL_NONE */
    int64_t idle_ms; /* since its last, or PROTOCOL_NONE while input flows */
    bool reread;     /* have the group's rows sent again */
    bool yield;      /* give up main if it is still starved */

    int64_t free; /* the epoch whose guard to free, or 0. The rest go with it; texts may be NULL. */
    const char *reason;
    const char *detail;
    const char *mark;
    int64_t behind_ms;  /* or PROTOCOL_NONE */
    int64_t stopped_ms; /* since the work stopped */
};

/* A leader's progress in its groups, counted from its previous beat. See progress.h. */
struct progress {
    bool known;
    int64_t offset_ms; /* for each group whose guard it owns, except: */
    size_t laggard_count;
    struct laggard {
        uint32_t name_hash;
        int64_t offset_ms;
    } laggards[PROTOCOL_LAGGARDS];
};

struct witness_list {
    size_t count;
    int64_t sessions[PROTOCOL_WITNESSES];
};

struct call {
    enum call_kind kind;
    int64_t session;
    int64_t number; /* rises with each call */
    int64_t server; /* from which `seen` is, or 0 */
    int64_t seen;   /* the path's version that the node has acted on */
    int64_t lease_ms;
    int64_t ride_out_ms;             /* or 0 */
    int64_t watch[PROTOCOL_WATCHED]; /* sessions that the reply is to show */
    size_t watch_count;
    int64_t below; /* 0, or the last reply's `more_below` */

    const char *id; /* open_session */
    const char *url;
    int64_t uptime_ms;
    bool stopping;                 /* report */
    struct progress progress;      /* beat */
    struct witness_list witnesses; /* beat, with `ride_out_ms` */
    const struct claim *claims;    /* report */
    size_t claim_count;
    int64_t quiet_ms;    /* settle: what is left of the quiet period, or PROTOCOL_NONE */
    int64_t target;      /* expire_session, close_session */
    int64_t target_beat; /* expire_session */
    const char *reason;  /* close_session, with the next two */
    const char *detail;  /* or NULL */
    int64_t stopped_ms;  /* since the last of its work stopped */
    bool brief;          /* close_session: reply with only `server`, and `seen` as it was sent */
};

static inline bool call_is_renewal(const struct call *call)
{
    return call->kind == CALL_BEAT || call->kind == CALL_OPEN_SESSION;
}

/* A notification. sql/functions/notices.sql says who is concerned. */
struct notice {
    int64_t version;    /* that the path has reached, or 0 if there is work to settle */
    int64_t node_count; /* 0 if it concerns all */
    int64_t concerned[PROTOCOL_CONCERNED];
    size_t concerned_count;
};

struct reply_session {
    int64_t id;
    int64_t beat;
    int64_t lease_ms; /* that the caller must watch: the long one, if others are its witnesses */
    int64_t seen;
    struct progress progress;
};

struct reply_group {
    const char *name;
    int64_t main; /* the owners' sessions, or 0 */
    int64_t guard;
    int64_t epoch;
    const char *reason; /* why the guard's owner lost main, or NULL */
    bool starved;       /* the owner of main has been idle for a feed-timeout longer than a rival */
    const char *mark;   /* or NULL */
    int64_t behind_ms;  /* or PROTOCOL_NONE */
    const char *blocked_by;
    int64_t main_fed_ms; /* for how long the feed has reached the owner of main, or PROTOCOL_NONE */
    bool forgotten;
};

struct reply_owner {
    int64_t session;
    const char *id;
    const char *url;  /* or NULL */
    int64_t lease_ms; /* as in a reply_session; not in an offer */
};

struct reply {
    const char *refusal; /* if set, why no session was opened; nothing else is */
    int64_t server;
    int64_t quiet_ms;
    int64_t seen;
    bool more;       /* groups have changed after `seen` too */
    int64_t retries; /* PROTOCOL_NONE: nothing to settle; 0: new work; else the tries so far */

    const struct reply_session *sessions; /* live ones: the caller's, and see peers.h */
    size_t session_count;
    const int64_t *gone; /* sessions that are not live */
    size_t gone_count;
    int64_t more_below;               /* not 0 if the caller has more neighbours than are shown */
    const struct reply_group *groups; /* none unless the call named this server */
    size_t group_count;
    const struct reply_owner *owners; /* of those groups' guards, if live */
    size_t owner_count;
    const struct reply_owner *offers; /* to a beat with `ride_out_ms`: who could be a witness, */
    size_t offer_count;               /* the best first */
    const char *const *rejected;      /* new groups that have no room, or are named "." or ".." */
    size_t rejected_count;
};
