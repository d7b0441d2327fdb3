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
};

struct model_session *model_find_session(struct model *model, int64_t id);
struct model_session *model_find_live(struct model *model, int64_t id);
bool model_is_drained(const struct model *model, const char *name);

void model_vacate_guard(struct model_group *group, const char *mark, int64_t behind_ms);
void model_elect(const struct transaction *transaction, struct election election);
void model_work_off(const struct transaction *transaction);
void model_reply(const struct transaction *transaction, bool yielded);

int64_t model_watched_lease_ms(const struct model_session *session, int64_t watcher);
struct witness_list model_live_witnesses(struct model *model, const struct witness_list *named);
void model_offer_witnesses(const struct transaction *transaction);
void model_withdraw_witnesses(struct model *model);
void model_quieten_path(struct model *model);
bool model_all_have_heard(struct model *model);
