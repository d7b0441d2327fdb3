/* What sql/ does for one path, in C. mirror/ holds it to the real functions. A model is a plain
 * value, so a copy is a backup. The names and reasons given to it must outlive it. */
#pragma once

#include <stdio.h>

#include "election/protocol.h"

#define MODEL_SESSIONS 96
#define MODEL_GROUPS 6
#define MODEL_NAMES 8
#define MODEL_MARK_SIZE 64
#define MODEL_NULL INT64_MIN /* for a moment that is absent */

/* As in sql/. */
#define MODEL_PAGE_BYTES 12000
#define MODEL_BATCH 400
#define MODEL_NEIGHBOURS 3 /* whose beats are on time */
#define MODEL_NEIGHBOURS_SHOWN 12
#define MODEL_ENDED_SHOWN 8
#define MODEL_FEW_NODES 4 /* up to so many, a notice concerns all */
#define MODEL_QUIET_SESSION ((INT64_C(1) << 52) + 1)
#define MODEL_UNHEALTHY_MS 600000
#define MODEL_MOVES 4    /* under way at once, in a path of few groups */
#define MODEL_HISTORY 20 /* the leaderships that rebalancing looks back on */

struct model_candidate {
    bool exists;
    enum standing standing;
    int32_t priority;
    int64_t since_ms;
    int64_t highest_epoch;
    int64_t period_ms;
    int64_t feed_timeout_ms;
    int64_t fed_since_ms;
    int64_t idle_since_ms;
    int64_t unhealthy_at_ms;
    int64_t standing_since_ms;
    int64_t rebalance_after_ms; /* 0 for off */
};

struct model_session {
    struct reply_session shown;
    const char *name;
    const char *ended; /* why, or NULL */
    int64_t ended_ms;
    int64_t started_ms;
    int64_t resumed_ms;
    int64_t last_call;
    int64_t expires_ms;
    int64_t led;
    const char *url;
    int64_t ride_out_ms;
    struct witness_list witnesses; /* by rising id */
    int64_t heard_from;
    bool counter_raised;
    struct model_candidate candidates[MODEL_GROUPS];
};

struct model_leadership {
    const char *leader; /* NULL for none */
    bool failed;
    bool lasted;
};

struct model_group {
    const char *name;
    int64_t version;
    int64_t main;
    const char *reason;
    bool starved;
    int64_t retries; /* 0 for none */
    int64_t guard;
    int64_t epoch;
    char mark[MODEL_MARK_SIZE]; /* empty for none */
    int64_t behind_ms;
    int64_t since_ms;
    struct model_leadership history[MODEL_HISTORY]; /* newest first */
    bool rebalances;
    const char *pinned_to; /* or NULL */
    int64_t pinned_until_ms;
    bool forgotten;
};

struct model {
    /* Smaller than in sql/, these let a few groups take the paths that thousands would. */
    size_t page_bytes;
    size_t batch;
    int64_t moves;
    int64_t few_nodes;
    size_t neighbours;
    size_t neighbours_shown;

    int64_t started; /* whoever starts a new server gives this a new value */
    int64_t server;
    int64_t quiet_ms;
    int64_t path_quiet_ms; /* 0 for none */
    int64_t version;
    const char *drains[MODEL_NAMES];
    int64_t rebalance_at_ms;
    size_t rebalance_from;            /* the place of the next group to look at */
    const char *awaited[MODEL_NAMES]; /* ends with NULL */
    int64_t awaited_since_ms;
    int64_t awaited_until_ms;
    struct model_group groups[MODEL_GROUPS]; /* oldest first */
    size_t group_count;
    struct model_session sessions[MODEL_SESSIONS]; /* by rising id */
    size_t session_count;
};

enum request_kind {
    REQUEST_CALL,
    REQUEST_END_SESSION, /* call.session */
    REQUEST_HANDOVER,    /* `group`, to `node` if that is set */
    REQUEST_DRAIN,       /* `node` */
    REQUEST_UNDRAIN,
    REQUEST_PIN,       /* `group`, to `node` and for `for_ms` if those are set */
    REQUEST_UNPIN,     /* `group` */
    REQUEST_FORGET,    /* `group` */
    REQUEST_REBALANCE, /* one step, for `cause` */
};

/* One transaction, and the circumstances in which it runs. */
struct request {
    enum request_kind kind;
    struct call call;
    const char *group;
    const char *node;
    int64_t for_ms;
    const char *cause;

    int64_t wall_ms;
    bool released;      /* the caller asks for no sessions, and is shown all */
    bool lock_taken;    /* another transaction has the path's lock; only settle() runs then */
    const char *fenced; /* a group whose guard an open transaction has fenced, or NULL */
};

/* In the order in which they were sent. */
struct notices {
    struct notice list[MODEL_GROUPS + 2];
    size_t count;
};

/* A reply, and the memory that it points into. */
struct answer {
    struct reply reply; /* only for REQUEST_CALL */
    struct notices notices;
    struct reply_session sessions[MODEL_SESSIONS + 1];
    int64_t gone[1 + PROTOCOL_WATCHED + MODEL_ENDED_SHOWN];
    struct reply_owner offers[PROTOCOL_OFFERS];
    struct reply_group groups[MODEL_GROUPS];
    struct reply_owner owners[MODEL_GROUPS];
    char marks[MODEL_GROUPS][MODEL_MARK_SIZE];
};

/* A schema that has just been installed. */
void model_init(struct model *model);
void model_run(struct model *model, const struct request *request, struct answer *answer);

/* The place of a group in `groups` and in `candidates`, or `group_count`. */
size_t model_find_group(const struct model *model, const char *name);

/* Whether the server or the path is in its quiet period. */
bool model_is_quiet(const struct model *model);
bool model_lists(const struct witness_list *list, int64_t session);

/* The name that a group is pinned to at that time, or NULL. */
const char *model_pin_in_force(const struct model_group *group, int64_t wall_ms);

/* The SQL function that answers a request. */
const char *model_function(const struct request *request);

/* Each writes one line, without the newline. A reply's server is left out. */
void model_print_request(FILE *out, const struct request *request);
void model_print_reply(FILE *out, const struct reply *reply);
void model_print_tables(FILE *out, const struct model *model);
