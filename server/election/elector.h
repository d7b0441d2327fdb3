/* One node's side of the election, for all its groups. It does no I/O and reads no clock: time and
 * replies go in; calls, callbacks and the next deadline come out. node/ drives it against
 * PostgreSQL, and tests/sim against a model. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/queue.h>

#include "base/error.h"
#include "election/group.h"

struct elector;
struct call;
struct reply;

struct elector_config {
    const char *id;
    const char *url; /* or NULL */
    int64_t lease_ms;
    bool observe_all;         /* follow every group of the path, not only those joined */
    uint64_t seed;            /* for session ids; must differ between processes */
    int64_t (*wall_ms)(void); /* labels changes of status */
};

enum event_kind {
    EVENT_STATE,          /* `group` went `from` one state `to` another; `text` says why */
    EVENT_STATUS,         /* group_status() of `group` changed */
    EVENT_BLOCKED,        /* `text` names fenced transactions that hold up the guard of `group` */
    EVENT_RENEWED,        /* deadlines moved: a beat succeeded, or a new server confirmed guards */
    EVENT_SESSION_OPENED, /* before any group is joined under elector_session() */
    EVENT_SESSION_LOST,   /* `text` says why */
    EVENT_NEW_SERVER,     /* the database restarted or failed over */
    EVENT_REJECTED,       /* the database turned down `group`, or the session; `text` says why */
    /* The rest come from node/. */
    EVENT_DB_UP,
    EVENT_DB_DOWN, /* once per outage and cause; `text` is the cause */
    EVENT_FATAL,   /* the database refused at first start, and the node has given up; `text` */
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
    TAILQ_ENTRY(listener) link;
};

struct elector *elector_new(const struct elector_config *config, int64_t now_ms,
                            struct error *error);

/* Frees all groups and services, and runs no callback. */
void elector_free(struct elector *elector);

/* Listeners run only inside elector_step() and elector_emit(), and may do what services may.
 * A listener may remove itself, but no other. */
void elector_listen(struct elector *elector, struct listener *listener);
void elector_unlisten(struct elector *elector, struct listener *listener);
void elector_emit(struct elector *elector, const struct event *event);

/* Finds a group, or adds it as an observer. Fails on a bad name and past LIMIT_GROUPS. */
struct group *elector_group(struct elector *elector, const char *name, struct error *error);
struct group *elector_find(const struct elector *elector, const char *name);

/* Walks all groups, oldest first: start with `previous` NULL, end at NULL. */
struct group *elector_next(const struct elector *elector, const struct group *previous);

const char *elector_id(const struct elector *elector);
int64_t elector_lease_ms(const struct elector *elector);

/* The id of the present session, or 0. */
int64_t elector_session(const struct elector *elector);

/* Whether the session is live, all groups are joined and the node has read the rows. */
bool elector_is_ready(const struct elector *elector, int64_t now_ms);

/* Leaves every group in order and then ends the session. Done when all services have closed and
 * the database has been told, or cannot be reached. */
void elector_shut_down(struct elector *elector);
bool elector_is_done(const struct elector *elector);

/* The rest is for the driver. After any of these, and whenever elector_wake_at_ms() has come, it
 * calls elector_step() and then, if its connection is free, elector_next_call(). */

void elector_step(struct elector *elector, int64_t now_ms);

/* `can_call`: the driver is connected and has no call under way. */
int64_t elector_wake_at_ms(const struct elector *elector, bool can_call);

/* Whether a beat is due, so that the connection must not be used for anything else first. */
bool elector_must_renew(const struct elector *elector, int64_t now_ms);

/* How long a call that is sent now, the elector's or another, may keep the connection. */
int64_t elector_call_timeout_ms(const struct elector *elector);

/* The call to send now, or NULL; its texts last until the elector or a group is next used. The
 * driver answers it once, with one of the next three, and reads the clock anew for that. */
const struct call *elector_next_call(struct elector *elector, int64_t now_ms);
void elector_on_reply(struct elector *elector, const struct reply *reply, int64_t now_ms);

/* The call failed, or may still take effect; or the connection broke, or could not be made. */
void elector_on_failure(struct elector *elector, int64_t now_ms);

/* The call waited too long for a lock and did nothing. */
void elector_on_busy(struct elector *elector, int64_t now_ms);

/* A notification: the path has reached `version`, or (0) there is work to settle. */
void elector_on_notice(struct elector *elector, int64_t version);

/* Whether notifications can arrive. Without them the elector polls faster. */
void elector_set_notified(struct elector *elector, bool notified);

/* Until when a quick reconnect can still save the session; TIME_LONG_AGO without one. */
int64_t elector_hurry_until_ms(const struct elector *elector);
