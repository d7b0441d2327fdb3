/* The elector's state, shared by the files of this module and by nothing else. */
#pragma once

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/limits.h"
#include "election/policy.h"
#include "election/protocol.h"

#define RETIRED_SESSIONS 8
#define ENDED_EPOCHS 4
#define REASON_SIZE 24
#define RANK_EMPTY ((struct rank){.fed_ms = TIME_NEVER, .idle_ms = TIME_NEVER})

/* A group's main and guard, as last read. */
struct row {
    uint64_t view; /* see row_is_current() */
    bool exists;
    int64_t main;
    int64_t guard;
    int64_t epoch;
    int64_t granted_by; /* a version of the path that includes this epoch's grant */
    bool starved;
    char reason[REASON_SIZE];
    char *mark;
    char *blocked_by;
};

/* A leadership, from its start until its services have closed. */
struct leadership {
    int64_t session;
    int64_t epoch;
    int64_t started_ms;
    unsigned ending;    /* facts that end it, kept until the next step */
    bool healthy;       /* its health probe has passed */
    bool lost;          /* beats never extend it again */
    bool detached;      /* beats do not extend it for now */
    int64_t renewed_ms; /* what a detached one counts from */
};

/* See succession.h. */
struct succession {
    bool has_successor;
    bool successor_began;
    bool led_elsewhere;
    int64_t successor_fed_ms;
    int64_t newest_epoch;
    struct ended_epoch {
        int64_t epoch; /* 0 for none */
        int64_t progress_ms;
    } ended[ENDED_EPOCHS]; /* the newest first */
};

/* The guard to free, and what to leave with it. */
struct release {
    int64_t epoch; /* 0 while a leadership runs */
    const char *reason;
    char *detail;
    char *mark;
    int64_t stopped_ms;
    bool led;     /* false for a guard that was never used */
    bool lagging; /* its output had not kept up */
};

/* When to try again what has met an SQL error. It is all zero after a success. */
struct retry {
    int64_t pause_ms;
    int64_t at_ms; /* 0 when nothing waits */
};

/* What the database has been told, or is being told. */
struct told {
    bool ever;
    bool first;    /* no earlier claim can have reached the database */
    bool in_doubt; /* the database may not have it */
    bool in_flight;
    bool reread;
    enum standing standing;
    uint64_t options_version;
    int64_t fed_ms;
    int64_t idle_ms;
    int64_t freed; /* an epoch */
};

/* See fitness.h. */
struct fitness {
    bool ineligible;
    bool needs_health;
    bool needs_admission;
    char *why_ineligible;
    int64_t repeated_ms; /* when an ineligible leader last repeated its claim */
    int64_t admitted_session;
    uint64_t admitted_view;
    char *probes;
    void *prober;
};

TAILQ_HEAD(listeners, listener);

struct group {
    struct elector *elector;
    void *data;
    struct group *next_in_bucket;
    TAILQ_ENTRY(group) link;
    TAILQ_ENTRY(group) awake_link;
    TAILQ_ENTRY(group) unreported_link;
    bool awake;      /* the next step looks at it */
    bool unreported; /* a report is due */
    int64_t wake_at_ms;
    struct listeners listeners;
    size_t ref_count;
    size_t cursor_count;
    TAILQ_ENTRY(group) unused_link;
    int64_t unused_since_ms; /* TIME_NEVER while it is in use */

    struct group_options options;
    uint64_t options_version;
    bool joined; /* by group_join() */
    bool candidate;
    bool stood_by;         /* has been a candidate while another node held the guard */
    const char *rejection; /* the text of an EVENT_REJECTED that is due, or NULL */
    bool blocked;          /* EVENT_BLOCKED is due */

    enum group_state state;
    struct row row;
    struct leadership leadership;
    struct release release;
    struct succession succession;
    struct told told;
    struct fitness fitness;
    size_t batch_limit; /* while its claim may be the cause of an SQL error; else 0 */
    struct retry claim_retry;
    struct policy *policy; /* or NULL */
    struct rank rank;
    int64_t spent_epoch; /* no epoch up to this one may be started */
    int64_t progress_ms;
    int64_t backoff_ms;
    int64_t backoff_until_ms; /* 0 when there is none */

    TAILQ_HEAD(, service) services;
    size_t listed_count;  /* neither passive nor removed */
    size_t open_count;    /* running or stopping */
    size_t removed_count; /* not yet freed */

    struct group_status shown; /* as last announced; without its texts */
    int64_t counted_epoch;

    uint32_t name_hash;
    char name[];
};

/* What a node needs of another session. */
enum need {
    NEED_NOTHING,
    NEED_NAME,        /* it leads a group that we observe */
    NEED_STANDING_BY, /* it leads a group that we are a candidate for */
    NEED_EVERY_BEAT,  /* the same, and we have input for it; or one is the other's witness */
};

/* A session of the path that is not known to have ended, perhaps our own. */
struct peer {
    int64_t session;
    enum need need;
    enum need groups_need; /* the part of that which comes from groups */
    bool is_asker;         /* it has asked us to be its witness */
    bool asked_for;        /* our calls ask to be shown it */
    int64_t lease_ms;
    int64_t shown_ms;      /* when the last call was sent whose reply showed it */
    int64_t beat;          /* PROTOCOL_NONE while it is not watched */
    int64_t beat_after_ms; /* that beat committed no earlier than this */
    int64_t expire_at_ms;
    char *id; /* NULL until it has owned a guard */
    char *url;

    /* From the last reply, if that showed a new beat. */
    struct progress progress;
    int64_t progress_base_ms;
    int64_t seen;
};

struct peers {
    struct peer *list; /* by rising session */
    size_t count;
    size_t capacity;
    int64_t shortest_lease_ms; /* of those that we watch, and our own */
    int64_t review_groups_at_ms;
    bool has_new_asker;

    /* Where the next call goes on, if one could not show all; else 0. */
    int64_t ask_from;
    int64_t below;
    int64_t left_out; /* the first that the call under way has no room for */
};

struct session {
    int64_t id;          /* or 0 */
    int64_t beat_ms;     /* when the last beat that succeeded was sent */
    int64_t renewed_ms;  /* what the lease counts from: that, or later if witnesses confirmed */
    int64_t answered_ms; /* when the last beat returned; TIME_NEVER if it did not */
    bool in_jeopardy;
    bool lapsed;        /* the moment to stop has come */
    int64_t began_ms;   /* when a leadership began that no beat has told of yet, or 0 */
    int64_t stopped_ms; /* when work last stopped */
    char failure[LIMIT_DETAIL_BYTES + 1]; /* why calls have failed since the last renewal */

    /* Earlier sessions, to be ended once their leaderships are over. */
    struct retired {
        int64_t id;
        size_t leadership_count;
        int64_t stopped_ms;
        char failure[LIMIT_DETAIL_BYTES + 1];
    } retired[RETIRED_SESSIONS];
    size_t retired_count;
};

/* A session that is, or could be, a witness of ours. */
struct contact {
    int64_t session;
    char *id;
    char *url;
    bool offered; /* by the last beat's reply */
    bool needed;  /* it is on a list that the database may have */
    int64_t asked_ms;
    int64_t pause_ms;     /* until it is asked again while beats succeed */
    int64_t reached_ms;   /* when the newest request was sent that it answered as a witness can, */
    int64_t confirmed_ms; /* and the newest that it confirmed */
};

struct witnesses {
    struct contact contacts[PROTOCOL_OFFERS + PROTOCOL_WITNESSES]; /* the best first */
    size_t contact_count;
    struct witness_list named; /* by the last beat that was sent */
    bool unanswered;           /* that beat */
    bool may_ride;
    int64_t helps_until_ms; /* we confirm until then, although we have the database back */
};

/* How far the node has read the path. */
struct view {
    uint64_t number; /* rises with each new server */
    int64_t server;
    int64_t seen; /* the version of the path that has been read */
    bool caught_up;
    bool has_old_rows;    /* some may be from an earlier server */
    bool cut_off;         /* nothing was heard for a lease, so the rows name no leader */
    int64_t caught_up_ms; /* when the last call was sent that left nothing to read */
    int64_t cut_off_at_ms;
    int64_t quiet_until_ms;
};

struct schedule {
    struct call call;
    struct claim claims[PROTOCOL_CLAIMS];
    struct group *claimants[PROTOCOL_CLAIMS];
    bool calling;
    bool just_renewed; /* the last call was a beat, so slow that the next is due */
    bool failing;
    bool notified;
    bool work_noticed;
    int64_t version_noticed;
    int64_t catch_up_at_ms; /* after a notice that concerned others; else TIME_NEVER */
    int64_t sent_ms;
    int64_t renew_after_ms; /* no beat or new session before this */
    int64_t work_after_ms;  /* no other call before this */
    int64_t report_after_ms;
    int64_t settle_at_ms;
    struct retry retries[CALL_CLOSE_SESSION + 1]; /* by kind of call */
};

struct elector {
    struct elector_config config;
    uint64_t random;
    struct session session;
    struct witnesses witnesses;
    struct view view;
    struct schedule schedule;
    struct peers peers;

    TAILQ_HEAD(, group) groups;
    TAILQ_HEAD(, group) awake;
    TAILQ_HEAD(, group) unreported;
    TAILQ_HEAD(, group) unused; /* the longest unused first */
    size_t unused_count;
    bool has_forgotten;      /* some group has been freed */
    int64_t forgotten_epoch; /* the highest of those groups' epochs */
    struct group **buckets;
    size_t bucket_count;
    size_t group_count;
    size_t service_count;
    size_t leadership_count;
    size_t closing_count;
    int64_t sweep_at_ms;
    bool step_due;
    bool joining; /* some candidacy has not been reported, or its rows not read */

    struct listeners listeners;
    unsigned deferred_events; /* a bit per kind */
    const char *loss;         /* the text of EVENT_SESSION_LOST */
    struct error refusal;     /* why no session was opened, or a call was rejected */

    int64_t started_ms;
    bool shutting_down;
    bool skips_last_news;
    bool done;
    int64_t give_up_at_ms;
};

static inline bool row_is_current(const struct group *group)
{
    return group->row.view == group->elector->view.number;
}

static inline bool group_in_leadership(const struct group *group)
{
    return group->state == GROUP_LEADING || group->state == GROUP_CLOSING;
}

/* Whether it is the present session or a retired one. */
static inline bool session_is_own(const struct elector *elector, int64_t session)
{
    for (size_t i = 0; i < elector->session.retired_count; i++)
        if (elector->session.retired[i].id == session)
            return true;
    return session == elector->session.id;
}

/* Doubles the pause, between the two bounds. Returns whether this is the first failure. */
static inline bool retry_later(struct retry *retry, int64_t first_ms, int64_t longest_ms,
                               int64_t now_ms)
{
    bool first = retry->pause_ms == 0;
    retry->pause_ms = first ? first_ms : time_min(2 * retry->pause_ms, longest_ms);
    retry->at_ms = now_ms + retry->pause_ms;
    return first;
}

/* For texts that the election can do without: out of memory, the copy is NULL. */
static inline void replace_text(char **text, const char *value)
{
    free(*text);
    *text = value ? strdup(value) : NULL;
}
