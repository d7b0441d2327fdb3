/* The values that pass between the election and its host. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>

struct elector;
struct group;

struct elector_config {
    const char *id;
    const char *url; /* or NULL */
    int64_t lease_ms;
    int64_t ride_out_ms;      /* or 0; the driver must then carry the requests of witnesses.h */
    bool observe_all;         /* follow every group of the path, not only those joined */
    uint64_t seed;            /* for session ids; must differ between processes */
    int64_t (*wall_ms)(void); /* labels changes of status */
};

enum group_state {
    GROUP_OBSERVER,  /* not a candidate */
    GROUP_STANDBY,   /* a candidate */
    GROUP_ACQUIRING, /* owns main, waits for the guard */
    GROUP_LEADING,   /* owns both */
    GROUP_CLOSING,   /* holds the guard until its services have closed */
};

struct group_options {
    int32_t priority;
    int64_t period_ms;          /* the database measures the rank (policy.h) against these two */
    int64_t feed_timeout_ms;    /* 0: a pause in the input never counts */
    int64_t rebalance_after_ms; /* 0: it takes no group from another leader */
    const char *settings;       /* a flat JSON object that `status` compares among nodes, or NULL */
};

/* The strings are the elector's, and last until it next runs. */
struct group_status {
    const char *name;
    enum group_state state;
    bool known;       /* it is in the database, or this node is a candidate */
    bool candidate;   /* this node wants to lead it */
    bool has_health;  /* a health probe decides `ready` */
    bool ready;       /* leading, and its health probe has passed, if it has one */
    bool in_jeopardy; /* leading, but the last beat failed */
    int64_t epoch;    /* 0 unless leading */
    int64_t changed_wall_ms;
    const char *leader_id;   /* NULL without a leader, or when cut off for a lease */
    const char *leader_url;  /* NULL too when the leader does not listen */
    int64_t leader_epoch;    /* 0 when leader_id is NULL */
    uint64_t leader_changes; /* leaderships that this node has seen begin */
};

enum event_kind {
    EVENT_STATE,          /* `group` went `from` one state `to` another; `text` says why */
    EVENT_STATUS,         /* group_status() of `group` changed */
    EVENT_BLOCKED,        /* `text` names fenced transactions that hold up the guard of `group` */
    EVENT_RENEWED,        /* deadlines moved: by a beat, by witnesses, or by a new server's rows */
    EVENT_SESSION_OPENED, /* before any group is joined under elector_session() */
    EVENT_SESSION_LOST,   /* `text` says why */
    EVENT_NEW_SERVER,     /* the database restarted or failed over */
    EVENT_REJECTED,       /* the database turned down `group`, or the session; `text` says why */
    /* The rest come from node/. */
    EVENT_SETTINGS_DIFFER, /* from those that `group` had last; `text` has the old values as JSON */
    EVENT_DB_UP,
    EVENT_DB_DOWN,    /* once per outage and cause; `text` is the cause */
    EVENT_DB_LOCKED,  /* `text` names transactions whose locks hold up calls */
    EVENT_DB_WARNING, /* `text` is a warning from installing the schema */
    EVENT_FATAL,      /* the database refused at first start, and the node has given up; `text` */
};

struct event {
    enum event_kind kind;
    struct group *group;
    enum group_state from;
    enum group_state to;
    int64_t epoch; /* EVENT_STATE: of the leadership that begins, closes or has closed; else 0 */
    const char *text;
};

/* The caller owns it, and keeps it alive until elector_unlisten() or elector_free(). */
struct listener {
    void (*on_event)(void *user, const struct event *event);
    void *user;
    struct group *group; /* if set, it hears only of this group, and keeps it from being freed */
    TAILQ_ENTRY(listener) link;
};
