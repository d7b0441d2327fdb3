/* The functions here have the names of those in sql/ that they stand for. */
#pragma once

#include "model/model.h"

/* Sets of groups have a bit for each place in the model. */
#define GROUP_BIT(place) (1U << (place))

#define FOR_SESSIONS(each, model)                                                                  \
    for (struct model_session * (each) = (model)->sessions;                                        \
         (each) < (model)->sessions + (model)->session_count; (each)++)

struct transaction {
    struct model *model;
    const struct request *request;
    struct answer *answer;
};

struct election {
    unsigned groups;
    unsigned changed;
    unsigned reread;
    unsigned moving;
    const char *reason;
    const char *to;
    bool hold;             /* set by model_elect() */
    struct notice *notice; /* the same */
};

struct model_session *model_find_session(struct model *model, int64_t id);
struct model_session *model_find_live(struct model *model, int64_t id);

/* Names are kept at the front of their array. Returns the name's place, or a free one. */
size_t model_find_name(const char *const names[MODEL_NAMES], const char *name);

bool model_is_drained(const struct model *model, const char *name);

bool model_is_recent(const struct model_session *session, int64_t wall_ms);
bool model_is_usable(const struct model *model, const struct model_session *session,
                     int64_t wall_ms);
bool model_has_groups_to_hand_on(struct model *model);

/* `claim` is the one that frees it, or NULL. */
void model_vacate_guard(const struct transaction *transaction, struct model_group *group,
                        const struct claim *claim);

/* Who would win the group's vacancy, apart from the sessions marked in `passed`, if they led `led`.
 * Both arrays go by place. NULL if only a marked one would rank first. */
struct model_session *model_find_winner(const struct transaction *transaction, size_t place,
                                        const int64_t *led, const bool *passed);
void model_elect(const struct transaction *transaction, struct election election);
void model_work_off(const struct transaction *transaction);
void model_reply(const struct transaction *transaction, bool yielded);

int64_t model_watched_lease_ms(const struct model_session *session, int64_t watcher);
struct witness_list model_live_witnesses(struct model *model, const struct witness_list *named);
void model_offer_witnesses(const struct transaction *transaction);
void model_withdraw_witnesses(struct model *model);
void model_quieten_path(struct model *model);
bool model_all_have_heard(struct model *model);

/* notices.c */
void model_concern(struct notice *notice, int64_t session);
void model_announce_change(const struct transaction *transaction, const struct notice *notice);
void model_announce_work(const struct transaction *transaction);

/* watch.c */
void model_show_sessions(const struct transaction *transaction);

/* outage.c */
void model_await_nodes(const struct transaction *transaction, const struct model_session *lost);
bool model_keep_awaiting(const struct transaction *transaction);

/* rebalance.c */
bool model_rebalancing_is_due(const struct transaction *transaction);
void model_rebalance_batch(const struct transaction *transaction);
void model_rebalance(const struct transaction *transaction);

/* operate.c */
void model_operate(const struct transaction *transaction);
