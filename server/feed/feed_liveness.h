/* Finds dead feeds, as the policy (election/policy.h) of a group with or without a stream.
 *
 * Each candidate's rank changes only when its input begins, pauses for a feed-timeout, and resumes.
 * The database compares the ranks, and calls the leader starved if a rival has had input since. The
 * leader yields once that has lasted for another feed-timeout, which is time enough for a pause
 * on all nodes to be reported. */
#pragma once

#include "election/policy.h"
#include "feed/replay_progress.h"

struct feed_liveness {
    struct policy policy;
    struct group *group;
    struct replay_progress progress;
    int64_t input_ms; /* the last input, or the start of the candidacy; TIME_NEVER before a step */
    int64_t starved_ms; /* since when it has led starved without yielding, or TIME_NEVER */
};

/* The group's own, which lasts as long as the group. The first call must come before the step in
 * which the node becomes a candidate. */
struct feed_liveness *feed_liveness_of(struct group *group);

/* Cheap; call it once per batch. */
void feed_liveness_note_input(struct feed_liveness *liveness, int64_t now_ms);
