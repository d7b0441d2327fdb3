/* Keeps the database's picture of this node's candidacies equal to ours. A group is reported
 * whenever the two differ or may differ, so no change is lost with a call. */
#pragma once

#include "election/state.h"

enum standing claims_standing(const struct group *group);

/* Queues the group for a report if it needs one. */
void claims_review(struct group *group);

/* While shutting down: drops the reports that ending the session makes needless. */
void claims_prune(struct elector *elector);

/* The database may have lost, or never got, what it was told about the group. */
void claims_doubt(struct group *group);

/* Fill in the claims of a report, and take its outcome: `reply` is NULL if the call failed. */
size_t claims_collect(struct elector *elector, int64_t now_ms);
void claims_conclude(struct elector *elector, const struct reply *reply, int64_t now_ms);

/* The other outcome: the report did nothing, and one of its claims may be the cause. They go again
 * in smaller batches; one that fails alone is announced with `cause`, and backs off. */
void claims_isolate(struct elector *elector, const char *cause, int64_t now_ms);
