/* How a group's host takes part in choosing its leader. The election gives no meaning to a rank or
 * a progress: it takes the first to the database, and the second from the leader to the others.
 * feed/feed_liveness.h supplies both. Without a policy the rank is empty and the progress is now.
 */
#pragma once

#include "election/types.h"

/* What the database compares candidates by, before their priority. Each change is reported. The
 * moments are TIME_NEVER where they do not apply, as when a candidacy begins. */
struct rank {
    int64_t fed_ms;
    int64_t idle_ms;
    bool yields; /* asks once to give up main, if the database still calls this node starved */
};

/* The first member of an allocation of the host's, which the group frees. */
struct policy {
    /* The node has become a candidate, or has stopped being one. */
    void (*candidacy_changed)(struct policy *policy);
    void (*leadership_began)(struct policy *policy);

    /* Runs in each step of a candidate's group. Returns when to run again, or TIME_NEVER. */
    int64_t (*step)(struct policy *policy, int64_t now_ms);

    /* The moment up to which the leader's work is done. Asked at each beat, and as it closes. */
    int64_t (*progress)(struct policy *policy, int64_t now_ms);
};

void group_set_policy(struct group *group, struct policy *policy);
struct policy *group_policy(const struct group *group);
const struct group_options *group_options(const struct group *group);

/* Call group_wake() after changing it outside the policy's `step`. */
struct rank *group_rank(struct group *group);

/* Whether the database, as last read, ranks the owner of main behind a rival for its idleness. */
bool group_is_starved(const struct group *group);

/* The last progress of a leader that this node knows of, on its own clock; or TIME_LONG_AGO. */
int64_t group_progress_ms(const struct group *group);
