/* One group as a node sees it. A `struct group` comes from elector_group() and lives as long as
 * its elector. No function here runs a callback: what they cause happens in elector_step(). */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

struct group;

enum group_state {
    GROUP_OBSERVER,  /* not a candidate */
    GROUP_STANDBY,   /* a candidate */
    GROUP_ACQUIRING, /* owns main, waits for the guard */
    GROUP_LEADING,   /* owns both */
    GROUP_CLOSING,   /* holds the guard until its services have closed */
};

struct group_options {
    int32_t priority;
    int64_t period_ms;       /* how long a candidate must have been fed to have a full window */
    int64_t feed_timeout_ms; /* 0: never yield for lack of input */
    const char *settings;    /* a flat JSON object that `status` compares among nodes, or NULL */
};

/* The strings are the elector's, and last until it next runs. */
struct group_status {
    const char *name;
    enum group_state state;
    bool known;       /* it is in the database, or this node is a candidate */
    bool candidate;   /* this node wants to lead it */
    bool in_jeopardy; /* leading, but the last beat failed */
    int64_t epoch;    /* 0 unless leading */
    int64_t changed_wall_ms;
    const char *leader_id;   /* NULL without a leader, or when cut off for a lease */
    const char *leader_url;  /* NULL too when the leader does not listen */
    int64_t leader_epoch;    /* 0 when leader_id is NULL */
    uint64_t leader_changes; /* leaderships that this node has seen begin */
};

/* Where the output of a new leadership starts. */
struct group_replay {
    int64_t kept_up_ms; /* when a leader was last seen keeping up, or TIME_LONG_AGO */
    const char *mark;   /* left by the previous leader while this node stood by, or NULL */
};

const char *group_state_name(enum group_state state);
const char *group_name(const struct group *group);

/* One pointer for whoever hosts the elector. */
void group_set_data(struct group *group, void *data);
void *group_data(const struct group *group);

/* Replaces the options, which start as all zero. Copies them. */
bool group_configure(struct group *group, const struct group_options *options, struct error *error);

/* Makes this node a candidate until group_leave(), with or without services. */
void group_join(struct group *group);

/* Resigns and stops being a candidate. Services stop and stay registered; they do not make the
 * node a candidate again. */
void group_leave(struct group *group);

/* Whether the database has this node's candidacy, or its absence, as the node wants it. */
bool group_is_reported(const struct group *group);

/* These two check the deadline themselves, so they are right even before the next step. */
bool group_leads(const struct group *group, int64_t now_ms);
struct group_status group_status(const struct group *group, int64_t now_ms);

/* While leading or closing: when closing starts unless the lease is renewed, and when nothing of
 * this leadership may still run. Both only ever move later. TIME_LONG_AGO in other states. */
int64_t group_stop_at_ms(const struct group *group);
int64_t group_kill_at_ms(const struct group *group);

/* Says that input arrived. Cheap; call it once per batch. */
void group_note_input(struct group *group, int64_t now_ms);

/* Valid in a service's `start`. */
struct group_replay group_replay(const struct group *group);

/* While closing: leaves `mark` (printable ASCII, at most LIMIT_MARK_BYTES) with the guard. */
void group_leave_mark(struct group *group, const char *mark);
