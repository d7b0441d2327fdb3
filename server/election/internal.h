/* The elector's state, shared by the files of this module and by nothing else. */
#pragma once

#include "base/clock.h"
#include "election/elector.h"
#include "election/protocol.h"
#include "election/service.h"

#define RETIRED_SESSIONS 8
#define REASON_SIZE 24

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
struct term {
    int64_t session;
    int64_t epoch;
    int64_t started_ms;
    int64_t anchor_ms; /* what its replay was counted back from */
    unsigned ending;   /* facts that end it, kept until the next step */
    bool lost;         /* beats never extend it again */
    bool pinned;       /* beats do not extend it for now; it counts from: */
    int64_t renewed_ms;
};

/* The guard to free, and what to leave with it. */
struct release {
    int64_t epoch; /* 0 while a term runs */
    const char *reason;
    char *detail;
    char *mark;
    bool led;     /* false for a guard that was never used */
    bool lagging; /* its output had not kept up */
};

/* What the database has been told, or is being told. */
struct told {
    bool ever;
    bool in_doubt;
    bool in_flight;
    bool reread;
    enum standing standing;
    uint64_t options_version;
    int64_t fed_ms;
    int64_t idle_ms;
    int64_t freed;
};

/* Moments are TIME_NEVER where they do not apply. */
struct hunger {
    int64_t fed_ms;   /* the first input */
    int64_t input_ms; /* the last, or the joining */
    int64_t idle_ms;  /* the same, once there has been none for a feed-timeout */
    int64_t starved_ms;
    bool yields;
};

struct group {
    struct elector *elector;
    void *data;
    struct group *next_in_bucket;
    TAILQ_ENTRY(group) link;
    TAILQ_ENTRY(group) touched_link;
    TAILQ_ENTRY(group) unreported_link;
    bool touched;
    bool unreported;
    int64_t wake_at_ms;

    struct group_options options;
    uint64_t options_version;
    bool joined; /* by group_join() */
    bool candidate;
    bool stood_by; /* has been a candidate while another node held the guard */
    bool rejected; /* and not yet announced; so too: */
    bool blocked;

    enum group_state state;
    struct row row;
    struct term term;
    struct release release;
    struct told told;
    struct hunger hunger;
    int64_t spent_epoch; /* none up to this may be started */
    int64_t kept_up_ms;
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

/* A live session of the path, perhaps our own. */
struct peer {
    int64_t session;
    int64_t lease_ms;
    int64_t beat;
    int64_t beat_after_ms; /* that beat committed no earlier than this */
    int64_t expire_at_ms;
    char *id; /* NULL until it has owned a guard */
    char *url;

    /* From the last reply, if that showed a new beat. */
    struct progress progress;
    int64_t progress_base_ms;
    int64_t seen;
};

struct session {
    int64_t id; /* or 0 */
    int64_t renewed_ms;
    int64_t answered_ms; /* when the last beat returned; TIME_NEVER if it did not */
    bool in_jeopardy;
    bool lapsed; /* the moment to stop has come */

    /* Earlier sessions, to be ended once their terms are over. */
    struct retired {
        int64_t id;
        size_t term_count;
    } retired[RETIRED_SESSIONS];
    size_t retired_count;
};

/* How far the node has read the path. */
struct view {
    uint64_t number; /* rises with each new server */
    int64_t server;
    int64_t seen;
    bool caught_up;
    bool has_old_rows; /* some may be from an earlier server */
    bool cut_off;
    int64_t heard_ms;     /* when the last call that was answered had been sent */
    int64_t caught_up_ms; /* the same, for the last that left nothing to read */
    int64_t cut_off_at_ms;
    int64_t quiet_until_ms;
};

struct schedule {
    struct call call;
    struct claim claims[PROTOCOL_CLAIMS];
    struct group *claimants[PROTOCOL_CLAIMS];
    bool calling;
    bool just_renewed; /* and so slowly that the next beat is due */
    bool failing;
    bool notified;
    bool work_noticed;
    int64_t version_noticed;
    int64_t sent_ms;
    int64_t renew_after_ms; /* pauses: for beats and new sessions, */
    int64_t work_after_ms;  /* for all other calls, */
    int64_t report_after_ms;
    int64_t settle_at_ms;
};

struct elector {
    struct elector_config config;
    uint64_t random;
    struct session session;
    struct view view;
    struct schedule schedule;

    struct peer *peers; /* by rising session */
    size_t peer_count;
    int64_t shortest_lease_ms;

    TAILQ_HEAD(, group) groups;
    TAILQ_HEAD(, group) touched;
    TAILQ_HEAD(, group) unreported;
    struct group **buckets;
    size_t bucket_count;
    size_t group_count;
    size_t service_count;
    size_t term_count;
    size_t closing_count;
    int64_t sweep_at_ms;
    bool step_owed;
    bool joining; /* some candidacy has not been reported, or its rows not read */

    TAILQ_HEAD(, listener) listeners;
    unsigned owed_events; /* a bit per kind */
    const char *loss;     /* the texts that go with them */
    struct error refusal;

    bool shutting_down;
    bool done;
    int64_t give_up_at_ms;
};

static inline bool row_is_current(const struct group *group)
{
    return group->row.view == group->elector->view.number;
}

static inline bool group_has_term(const struct group *group)
{
    return group->state == GROUP_LEADING || group->state == GROUP_CLOSING;
}

/* elector.c */
void elector_owe(struct elector *elector, enum event_kind kind);
void elector_touch(struct group *group);
void elector_touch_all(struct elector *elector);

/* registry.c */
void registry_free(struct elector *elector);

/* group.c */
void group_set_candidate(struct group *group, bool candidate);
void group_announce(struct group *group, int64_t now_ms);
void group_replace_text(char **text, const char *value);

/* machine.c */
void machine_step(struct group *group, int64_t now_ms);

/* term.c */
void term_check_deadline(struct group *group, int64_t now_ms);
void term_pin(struct group *group);
void term_lose(struct group *group);
void term_check_row(struct group *group, int64_t now_ms);

/* service.c */
void services_step(struct group *group, int64_t now_ms);
struct service_progress services_progress(const struct group *group, int64_t now_ms);
void services_free(struct group *group);

/* hunger.c */
void hunger_reset(struct group *group, int64_t now_ms);
int64_t hunger_step(struct group *group, int64_t now_ms);

/* claims.c */
enum standing claims_standing(const struct group *group);
void claims_review(struct group *group);
void claims_prune(struct elector *elector);
void claims_doubt(struct group *group);
size_t claims_collect(struct elector *elector, int64_t now_ms);
void claims_conclude(struct elector *elector, const struct reply *reply, int64_t now_ms);

/* session.c */
void session_check(struct elector *elector, int64_t now_ms);
int64_t session_wake_at_ms(const struct elector *elector);
void session_on_reply(struct elector *elector, int64_t now_ms);
void session_set_jeopardy(struct elector *elector, bool in_jeopardy);
void session_end_term(struct elector *elector, int64_t session);
bool session_is_own(const struct elector *elector, int64_t session);
int64_t session_to_close(const struct elector *elector);

/* peers.c */
bool peers_on_reply(struct elector *elector, const struct reply *reply, int64_t now_ms);
struct peer *peers_find(const struct elector *elector, int64_t session);
struct peer *peers_next_to_expire(const struct elector *elector);
void peers_restart_watch(struct elector *elector);
bool peers_free(struct elector *elector);

/* view.c */
void view_on_new_server(struct elector *elector, const struct reply *reply);
void view_on_reply(struct elector *elector, const struct reply *reply, int64_t now_ms);
void view_check(struct elector *elector, int64_t now_ms);
void view_drop_old_rows(struct elector *elector, int64_t now_ms);

/* sighting.c */
void sighting_measure(struct group *group, int64_t now_ms);
struct progress sighting_describe(struct elector *elector, int64_t now_ms);
void sighting_apply(struct elector *elector);

/* schedule.c */
int64_t schedule_call_at_ms(const struct elector *elector);
