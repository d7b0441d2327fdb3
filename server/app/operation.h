/* What operators ask of the database: one call, and for some a wait until it has taken effect. An
 * operation holds the rules and does no I/O, so that they are the same for the commands, which run
 * it with app/admin.h, and for a node, which runs it with app/task.h. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "base/limits.h"
#include "json/json.h"

enum operation_step {
    OPERATION_DONE,
    OPERATION_FAILED,
    OPERATION_NEXT, /* make the next call at once */
    OPERATION_WAIT, /* make it when something may have changed; the error says what is awaited */
};

struct operation {
    /* The next call to make. */
    const char *function;
    cJSON *request;

    bool moved; /* a handover did not find the group where it was wanted */

    /* For this folder only. Without `on_reply`, the first reply is the result. */
    enum operation_step (*on_reply)(struct operation *operation, const cJSON *reply,
                                    struct error *error);
    const char *name;    /* for the message of a timeout */
    bool waiting;        /* an outage of the database no longer ends it */
    int64_t until_ms;    /* of the wait */
    int64_t old_epoch;   /* of a handover: the one that has to end */
    int64_t old_session; /* of a handover: the one that has to give the group up */
    /* Its name, under which it may start again; empty if the group went to a node of that name. */
    char old_name[LIMIT_NAME_BYTES + 1];
    int64_t pause_ms;     /* if not 0, the longest wait before the next call */
    int64_t newest_epoch; /* of a handover: the highest that the caller can tell of */
    cJSON *moves;         /* of a rebalancing: those so far, which go into the result */
};

struct group_page {
    const char *after;  /* or NULL */
    const char *search; /* or NULL */
    int64_t limit;      /* 0 for the default */
    int64_t skip;
    bool leaderless;
    bool count;
};

/* Each copies its arguments. The results are those of the functions in sql/ that they call. */
struct operation operation_list_groups(struct group_page page);
struct operation operation_show_group(const char *group);
struct operation operation_show_leader(const char *group);
struct operation operation_history(const char *group);
struct operation operation_nodes(void);
struct operation operation_preview_drain(const char *id);
struct operation operation_find_journal(const char *group);
struct operation operation_list_journals(const char *after);
struct operation operation_old_snapshots(void);
struct operation operation_remove_consumer(const char *group, const char *consumer);

/* Its result is that of operation_show_group() once the new leader has begun. It fails if that is
 * another than `to`, or the old leader. `to` may be NULL, and `if_epoch` 0. */
struct operation operation_handover(const char *group, const char *to, int64_t if_epoch,
                                    int64_t timeout_ms);

/* Drains a node name, or undoes that, without waiting. */
struct operation operation_set_drained(const char *id, bool drained);

/* Drains a node name, and waits until its services have closed. */
struct operation operation_drain(const char *id, int64_t timeout_ms);

/* Its result is that of operation_show_group(), once the group has a leader or has been left
 * without. `to` may be NULL, and `for_ms` 0. */
struct operation operation_pin(const char *group, const char *to, int64_t for_ms,
                               int64_t timeout_ms);
struct operation operation_unpin(const char *group);

struct operation operation_forget(const char *group, bool with_journal);

/* Its result has `moves`. Unless it is a dry run, their old leaders have closed. Past the timeout
 * it begins no more. */
struct operation operation_rebalance(bool dry_run, int64_t timeout_ms);

/* For `run --once`. Both wait out an outage, the check for ever. */
struct operation operation_once_check(const char *group, const char *key);
struct operation operation_once_record(const char *group, const char *key, int64_t epoch,
                                       int64_t timeout_ms);

/* Takes the outcome of the call: `reply`, which is the result after OPERATION_DONE, or NULL with
 * `error` set. */
enum operation_step operation_step(struct operation *operation, cJSON *reply, struct error *error);

void operation_free(struct operation *operation);

/* For this folder only. A call whose request has `text`, unless that is NULL, in `field`. */
struct operation operation_call(const char *function, const char *field, const char *text);

/* Why `group`, a result of operation_show_group(), has no leader yet, such as "a is closing its
 * services". Empty if it has one. */
void operation_why_no_leader(const cJSON *group, char text[static ERROR_TEXT_SIZE]);

/* The groups that `node`, an item of operation_nodes(), is closing, of `count` in all. */
void operation_name_closing(const cJSON *node, int64_t count, char text[static ERROR_TEXT_SIZE]);
