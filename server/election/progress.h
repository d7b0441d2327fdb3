/* Carries each leader's progress (policy.h) to the other nodes, in its beats.
 *
 * A beat may be held up on its way, so its arrival says nothing about when it was sent. It
 * therefore counts from the moment at which the PREVIOUS beat was answered. A watcher knows a
 * moment before that beat's commit, and adds the offset to it: the result is never too late. */
#pragma once

#include "election/state.h"

/* On the leader: takes one group's progress, and says what the next beat carries for all. */
void progress_measure(struct group *group, int64_t now_ms);
struct progress progress_describe(struct elector *elector, int64_t now_ms);

/* The most that a lag which another node has measured can be on this node's clock. */
int64_t progress_lag_ms(int64_t reported_ms);

/* On the others, when their rows are as new as the beats. A beat speaks only for the grants that
 * its sender had read. */
void progress_apply(struct elector *elector);
